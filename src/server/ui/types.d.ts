// The parts of the API that the page reads. /api/v1/openapi.json has all of it.

type State = "ok" | "insufficient_data" | "no_data" | "warning" | "critical";
type Labels = Record<string, string>;
type Child = Node | string | false | null | undefined | Child[];

interface View {
  title: string;
  element: HTMLElement;
  refresh(): Promise<void>;
  close?(): void;
}

interface Threshold {
  operator: string;
  value: number;
  unit: string;
}

interface Budget {
  period: string;
  period_start?: string;
  period_end?: string;
  remaining: number | null;
  remaining_low: number | null;
  remaining_high: number | null;
  burn_rate: number | null;
  coverage: number;
  total_events: number;
  bad_events: number;
}

interface Evidence {
  suspects?: { label: string; value: string; traffic_share: number; bad_share: number }[];
  worst_series?: { labels: Labels; value: number }[];
  new_version?: { version: string; first_seen: string } | null;
  value_before?: number | null;
  trace_ids?: string[];
}

interface Verdict extends Evidence {
  name: string;
  group: Labels;
  state: State;
  alert: State | null;
  alert_since: string | null;
  acknowledged?: { by: string; at: string } | null;
  silenced: boolean;
  quiet: boolean;
  value: number | null;
  low: number | null;
  high: number | null;
  certain: boolean;
  unit: string;
  samples: number;
  window: string;
  threshold: Threshold;
  message: string;
  notes: string[];
  last_data: string | null;
  budget?: Budget;
}

interface Glance {
  id: string;
  title: string;
  state: State;
  is_draft: boolean;
  intent: string | null;
  worst: Verdict;
  verdicts: number;
  budget: Budget | null;
  trend: (number | null)[];
  wanted: string[];
}

interface Overview {
  now: string;
  requirements: Glance[];
  problems: string[];
  samples: { used: number; unmatched: number };
}

interface Silence {
  id: number;
  metric: string | null;
  group: Labels;
  match: string | null;
  reason: string;
  author: string;
  /** Only in the reply that adds it. */
  warning?: string | null;
  starts_at: string;
  ends_at: string;
  maintenance: boolean;
}

interface Limit {
  metric: string;
  level: string;
  operator: string;
  value: number;
}

interface Explained {
  name: string;
  understood: string[];
  live: {
    query: string | null;
    series_count: number;
    series: { series: string }[];
    near_misses: { message: string }[];
  } | null;
}

interface Detail {
  now: string;
  id: string;
  title: string;
  state: State;
  intent: string | null;
  metrics: Verdict[];
  limits: Limit[];
  explanation: { understood: string[]; metrics: Explained[]; problems: string[] };
  wanted: string[];
  silences: Silence[];
}

interface Curve {
  metric: string;
  environment: string;
  unit: string;
  value: (number | null)[];
  low: (number | null)[];
  high: (number | null)[];
  budget_remaining: (number | null)[];
}

interface Happening {
  time: string;
  metric: string;
  group: Labels;
  receiver: string | null;
  what: string;
  message: string;
}

interface Past {
  from: string;
  to: string;
  step_seconds: number;
  times: number[];
  curves: Curve[];
  happenings: Happening[];
}

interface IntentHeading {
  id: string;
  title: string;
  status: string;
  is_open: boolean;
  requirement: string | null;
  is_unresolved: boolean;
  workflow: { id?: string; status?: string; phase?: string; gate?: string } | null;
  created_at: string | null;
}

interface Deviation {
  metric?: string;
  group?: Labels;
  level?: State;
  observed?: number;
  worst?: number;
  end_reason?: string | null;
  threshold?: Threshold;
  started_at?: string;
  resolved_at?: string | null;
}

interface Intent extends IntentHeading {
  chain: { requirement: string; role: string; is_monitored: boolean; code: string[]; tests: string[] }[];
  file: {
    outcome?: string | null;
    description?: string;
    incident?: Evidence & { deviations?: Deviation[] };
    acceptance_criteria?: (string | { criterion?: string })[];
    response?: string[];
    status_history?: { status?: string; timestamp?: string; author?: string; comment?: string }[];
  };
}
