// The parts of the API that the page reads. /api/v1/openapi.json has all of it.

type State = "ok" | "was_ok" | "insufficient_data" | "no_data" | "warning" | "critical";
type Labels = Record<string, string>;
type Child = Node | string | false | null | undefined | Child[];

type Counts = Partial<Record<State, number>>;
type Column = string | { name: string; isWide?: boolean; heading?: Child; sorted?: "ascending" | "descending" };

/** One group of one metric. */
interface Place {
  name: string;
  group: Labels;
}

interface Paging {
  total: number;
  offset: number;
  search_problem?: string | null;
}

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
  period_end?: string;
  remaining: number | null;
  remaining_low: number | null;
  remaining_high: number | null;
  burn_rate: number | null;
  coverage: number;
  total_events: number;
  bad_events: number;
}

interface Suspect {
  label: string;
  value: string;
  traffic_share: number;
  bad_share: number;
}

interface PresentEvidence {
  suspects: Suspect[];
  worst_series: { series: string; value: number }[];
  worst_series_omitted: number;
  passed_over: string[];
}

interface Senders {
  total: number;
  late: number;
  offset: number;
  gone: number;
  troubled: { name: string; condition: string; seconds: number; last_report: string }[];
}

interface Evidence {
  found_at?: string;
  suspects?: Suspect[];
  worst_series?: { labels: Labels; value: number }[];
  new_version?: { version: string; first_seen: string } | null;
  value_before?: number | null;
  trace_ids?: string[];
}

interface Verdict extends Evidence, Place {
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
  data_time: string | null;
  senders: Senders;
  budget?: Budget;
}

interface Scope {
  requirement: string | null;
  metric: string | null;
  group: Labels;
  match: string | null;
}

interface Delivery {
  receiver: string;
  alert: State;
  state: string;
  since: string | null;
  error: string | null;
  caused_by: string | null;
}

interface GroupRow extends Verdict {
  requirement: string;
  title: string;
  labels: Labels;
  links: Labels;
  severity: State;
  may_alert: boolean;
  intent: string | null;
  scope: Scope;
  silences: Silence[];
  deliveries: Delivery[];
  faults: string[];
}

interface GroupList extends Paging {
  groups: GroupRow[];
  counts: Counts;
  problems: string[];
}

interface GroupDetail {
  title: string | null;
  not_monitored: string | null;
  limits: Limit[];
  verdict: GroupRow | null;
  present: PresentEvidence | null;
}

interface ArrivingMetric {
  name: string;
  type: string;
  unit: string | null;
  labels: Record<string, unknown>;
  series: number;
  senders: number;
  is_sampled: boolean;
  newest: string;
  feeds: { requirement: string }[];
}

interface Glance {
  id: string;
  title: string;
  severity: State;
  is_draft: boolean;
  intent: string | null;
  worst: Verdict;
  labels: Labels;
  verdicts: number;
  in_breach: number;
  alerting_since: string | null;
  faults: string[];
  trend: (number | null)[];
  wanted: string[];
}

interface Overview extends Paging {
  counts: Counts;
  group_counts: Counts;
  open_alerts: number;
  monitored: number;
  requirements: Glance[];
  problems: string[];
  samples: { used: number; unmatched: number };
}

interface Silence extends Scope {
  id: number;
  reason: string;
  author: string;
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
  labels: Labels;
  links: Labels;
  faults: string[];
  id: string;
  title: string;
  severity: State;
  intent: string | null;
  summaries: { worst: Verdict; severity: State; counts: Counts; has_overrides: boolean }[];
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
  least: (number | null)[];
  most: (number | null)[];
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
  reason?: string;
  previous?: { since: string };
  evidence?: Evidence;
  message: string;
}

interface Period {
  metric: string;
  environment: string;
  alert: State;
  from: string;
  to: string;
}

interface Past {
  from: string;
  to: string;
  step_seconds: number;
  resolution_seconds: number;
  times: number[];
  periods: Period[];
  has_more: boolean;
  curves: Curve[];
  happenings: Happening[];
}

interface IntentHeading {
  id: string;
  title: string;
  status: string;
  requirement: string | null;
  is_unresolved: boolean;
  problem: string | null;
  workflow: { id?: string; status?: string; phase?: string; gate?: string } | null;
  created_at: string | null;
}

interface Deviation {
  metric?: string;
  group?: Labels;
  groups?: number;
  level?: State;
  observed?: number;
  worst?: number;
  end_reason?: string | null;
  threshold?: Threshold;
  started_at?: string;
  resolved_at?: string | null;
}

interface Incident extends Evidence {
  deviations?: Deviation[];
  deviations_omitted?: number;
}

interface Intent extends IntentHeading {
  chain: {
    requirement: string;
    role: string;
    is_monitored: boolean;
    code: string[];
    tests: string[];
    faults: string[];
  }[];
  file: {
    outcome?: string | null;
    description?: string;
    incident?: Incident;
    acceptance_criteria?: (string | { criterion?: string })[];
    response?: string[];
    status_history?: { status?: string; timestamp?: string; author?: string; comment?: string }[];
  } | null;
}
