// The JSON of view.py.

type Counts = Record<
  "accepted" | "reviewed" | "rejected" | "confirmed" | "forged" | "forged_accepted",
  number
>;
type RateName = "forgeries_accepted" | "strangers_accepted" | "genuine_rejected";
type Policy = Record<RateName, number>;
type Tone = "good" | "doubt" | "bad" | "plain";

interface Till {
  name: string;
  state: string;
  group: string | null;
  version: string;
  heard_at: number | null;
  open_reviews: number;
  behind: number;
  problems: string[];
}

interface TillOnModel {
  release: number;
  due: number;
  canary: boolean;
  counts: Counts;
  oddities: { measure: string; rate: number; typical: number }[];
}

interface Measured {
  population: string;
  groups: string[];
  promised: Policy;
  rates: Record<RateName, number | null> & {
    kind: string;
    tills: number;
    writers: number;
    strong: boolean;
    genuine_accepted: number;
    forgeries_bound: number;
  };
}

interface Waiting {
  number: number;
  canaries: string[];
  since: number | null;
  finding: {
    why: string;
    changes: { measure: string; times: number; low: number; high: number }[];
  } | null;
}

type Errors = { overall?: number };

interface Model {
  modality: string;
  release: number | null;
  policy: Policy | null;
  waiting: Waiting | null;
  staging: { share: number; hours: number };
  named_canaries: string[];
  days: Counts[];
  tills: Record<string, TillOnModel | undefined>;
  measured: Measured[];
  releases: {
    number: number;
    name: string;
    origin: string;
    errors: Errors;
    promoted: boolean;
    withdrawn: boolean;
  }[];
  rounds: {
    number: number;
    survey: boolean;
    invited: number;
    unnamed: { accepted?: number };
    errors: Errors | null;
    note: string;
    ended_at: number;
  }[];
  events: [number, string][];
}

interface Fleet {
  fleet: string;
  version: string;
  at: number;
  connected: boolean;
  doing: string;
  tills: Till[];
  models: Model[];
  groups: string[];
  policies: { fleet: Partial<Policy>; groups: Record<string, Partial<Policy>> };
  erasures: { erasure: string; group: string; by: string; at: string; unconfirmed: string[] }[];
  erasures_waiting: number;
}

/** What each screen is given. `act` posts an action, and then shows the fleet anew. */
interface Shown {
  fleet: Fleet;
  model: Model;
  days: number;
  act: (path: string, body: object) => Promise<void>;
}
