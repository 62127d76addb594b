// Zooming a chart by touch: one finger drags across a stretch, and two pinch.

const LEAST_PIXELS = 12;

/**
 * @param {import("uplot")} plot
 * @param {(from: number, to: number) => void} zoom
 */
export function followTouches(plot, zoom) {
  /** @type {Map<number, {start: number, end: number, time: number}>} */
  const fingers = new Map();
  const place = (/** @type {PointerEvent} */ event) => event.clientX - plot.over.getBoundingClientRect().left;
  const clear = () => {
    fingers.clear();
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  plot.over.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "touch") return;
    const start = place(event);
    fingers.set(event.pointerId, { start, end: start, time: plot.posToVal(start, "x") });
  });
  plot.over.addEventListener("pointermove", (event) => {
    const finger = fingers.get(event.pointerId);
    if (!finger) return;
    finger.end = place(event);
    const width = fingers.size === 1 ? Math.abs(finger.end - finger.start) : 0;
    plot.setSelect({ left: Math.min(finger.start, finger.end), width, top: 0, height: plot.over.clientHeight }, false);
  });
  plot.over.addEventListener("pointercancel", clear);
  plot.over.addEventListener("pointerup", () => {
    const [one, other] = fingers.values();
    if (one && other && Math.abs(other.end - one.end) > LEAST_PIXELS) {
      // The times that the fingers came down on stay under them.
      const perPixel = (other.time - one.time) / (other.end - one.end);
      const from = one.time - one.end * perPixel;
      if (perPixel > 0) zoom(from, from + plot.over.clientWidth * perPixel);
    } else if (one && !other && Math.abs(one.end - one.start) > LEAST_PIXELS) {
      const time = plot.posToVal(one.end, "x");
      zoom(Math.min(one.time, time), Math.max(one.time, time));
    }
    if (one) clear();
  });
}
