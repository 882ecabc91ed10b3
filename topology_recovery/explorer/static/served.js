// What the server serves now. The page may show nothing else, so it keeps asking.
import { request } from "./state.js";

export const CHECK_EVERY_MS = 2000;
const TIMEOUT_MS = 10_000;
const NO_ANSWER =
  "The explorer has stopped, or cannot be reached. Start it again with `topology-recovery explore`.";

/** Never fails: a server that is gone, silent or refusing serves nothing, and `problem` says why. */
export async function askServer(release = "") {
  try {
    return await request(`api/releases?${new URLSearchParams({ release })}`, {
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
  } catch (error) {
    const unanswered = error instanceof TypeError || error instanceof DOMException;
    return { releases: [], problem: unanswered ? NO_ANSWER : error.message };
  }
}

const lists = (served, release) => served.releases.some(({ id }) => id === release);

/** Whether anything that was loaded under the first answer may no longer be served. */
export const isRevoked = (before, after) =>
  Boolean(after.problem) ||
  before.server !== after.server ||
  before.releases.some(({ id }) => !lists(after, id));

export const differs = (before, after) =>
  before.problem !== after.problem ||
  before.server !== after.server ||
  JSON.stringify(before.releases) !== JSON.stringify(after.releases);
