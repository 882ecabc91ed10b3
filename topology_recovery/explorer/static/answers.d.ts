// What the server answers, for the type checks. The routes are in ../app.py, and the columns of
// the tables in docs/tables.md.

/** The routes below `api/<release>/` whose answers never change. */
export interface Answers {
  behavior: Behavior | Missing;
  pattern: Aligned;
  transition: Transition;
  cohort: Cohort | Missing;
  person: Person | Missing;
  validation: Validation | Missing;
  lineage: Lineage;
}

/** The study has too little data for this answer. */
export interface Missing {
  missing: string;
}

/** `api/releases`. Without `server`, nothing answered. */
export interface Served {
  releases: { id: string; created_at: string; synthetic: boolean; has_behavior: boolean }[];
  server?: string;
  problem?: string | null;
  show_text?: boolean;
}

export interface Note {
  id: string;
  written: string;
  text: string;
  view: string;
}

export interface Post {
  day: number;
  community: string;
  text: string;
}

export interface Lineage {
  table: { rows: number; digest: string };
  assets: Asset[];
  files: unknown[];
  software: unknown;
}

export interface Asset {
  name: string;
  version: string;
  code: string;
  computed_at: string;
  dagster_run_id: string;
  settings: unknown;
  models: unknown;
  mlflow?: unknown;
  facts: Record<string, unknown>;
}

// Behaviour

export type SideName = "proactive" | "reactive";
export type ComparedGroup = "recovery" | "deterioration";

export interface Behavior {
  choice: Choice;
  is_released: boolean;
  toml: string;
  groups: Record<string, number>;
  status: Histogram | { name: string; counts: [] };
  levels: string[];
  sides: Side[];
  /** The most positive first. */
  stages: Stage[];
  stage_diagnostics: Diagnostic[];
  /** By type or stage. Empty unless `is_released`. */
  stability: Partial<Record<string, number>>;
  flows: GroupFlow[];
  patterns: Pattern[];
  no_patterns?: string;
}

/** The settings that the page can change. */
export interface Choice {
  proactive_types: number;
  reactive_types: number;
  stages: number;
  merge_types: string[][];
  merge_stages: number[][];
}

export interface Histogram {
  name: string;
  counts: number[];
  edges: number[];
  open: [below: boolean, above: boolean];
}

export interface Side {
  name: SideName;
  variables: string[];
  /** The reserved type, of empty windows, comes first. */
  types: BehaviorType[];
  diagnostics: Diagnostic[];
}

export interface BehaviorType {
  type: string;
  name: string;
  windows: number;
  users: number;
  /** Per variable, five quantiles, or five nulls where it was never observed. */
  boxes: (number[] | null[])[];
}

export interface Diagnostic {
  k: number;
  silhouette: number | null;
  similarity: number;
  shares: number[];
}

export interface Stage {
  stage: number;
  name: string;
  segments: number;
  users: number;
  positivity: number | null;
  /** By level or type: its share of the whole stage, and then at five positions. */
  shares: Partial<Record<string, number[]>>;
  links: StageLink[];
}

/** A level and types that often share a window. */
export interface StageLink {
  values: string[];
  share: number;
}

export interface GroupFlow {
  group: string;
  position: number;
  source: number;
  /** Null after a user's last segment. */
  target: number | null;
  users: number;
}

export interface Pattern {
  pattern: string;
  length: number;
  recovery_users: number;
  deterioration_users: number;
  recovery_share: number;
  deterioration_share: number;
  positivity: number;
  p_value: number;
  q_value: number;
  ratio_before: number | null;
  ratio_after: number | null;
  impact: number | null;
  impact_low: number | null;
  impact_high: number | null;
  // Only a run makes these checks, so a pattern that the explorer recomputed lacks them.
  order_matters?: boolean | null;
  first_half_positivity?: number | null;
  first_half_q_value?: number | null;
  new_crisis_positivity?: number | null;
  new_crisis_q_value?: number | null;
}

/** The people with a pattern, aligned on its first occurrence. */
export interface Aligned {
  flows: PatternFlow[];
  count: number;
  people: { user_id: string; group: string; sequence: string }[];
}

export interface PatternFlow {
  group: ComparedGroup;
  position: number;
  source: string;
  target: string;
  users: number;
}

export interface Transition {
  stage_transitions: { group: string; rate: number; users: number }[];
  trigger_variables: VariableChange[];
  trigger_terms: { term: string; z: number; users_before: number; users_after: number }[];
}

export interface VariableChange {
  variable: string;
  users: number;
  change: number;
  low: number | null;
  high: number | null;
}

// Trajectories

export type Label = "improved" | "not_improved" | "excluded";

export interface Measure {
  name: string;
  title: string;
  unit: string;
  /** Whether it is one of the paper's three. */
  is_published: boolean;
}

/** Its other columns are the cohort's measures. */
export type CohortUser = Record<string, number | null> & {
  user_id: string;
  label: Label;
  point_count: number;
};

export interface Cohort {
  measures: Measure[];
  /** By column. */
  users: Record<keyof CohortUser, unknown[]>;
  vignettes: { archetype: string; user_id: string }[];
}

export interface Person {
  trajectory: Trajectory | null;
  windows: BehaviorWindow[];
}

export interface Trajectory {
  words: string;
  seeds: number[];
  seed: number;
  points: { day: number; x: number; y: number; z: number; distance: number }[];
  center: number[];
  bars: { dimension: number; birth: number; death: number }[];
  over_scale: { scale: number; betti_0: number; betti_1: number; betti_2: number }[];
  over_time: { last_day: number; betti_0: number; betti_1: number }[];
}

/** Its other columns are the study's behaviour variables. */
export type BehaviorWindow = Record<string, number | null> & {
  user_id: string;
  window_index: number;
  stage: number;
  first_window: number;
  proactive_type: string | null;
  reactive_type: string | null;
};

// Validation

export interface Validation {
  sections: { title: string; table: string; blocks: Block[] }[];
}

export type Block =
  | { text: string; style: string }
  | { caption: string; svg: string }
  | {
      caption: string;
      csv: string;
      header: string[];
      rows: string[][];
      text_columns: number;
      note: string;
    };
