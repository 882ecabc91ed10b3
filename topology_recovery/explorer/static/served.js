// What the server serves now. The page may show nothing else, so it keeps asking.
/** @import { Served } from "./answers.js" */
import { messageOf, request } from "./requests.js";

export const CHECK_EVERY_MS = 2000;
const TIMEOUT_MS = 10_000;
const NO_ANSWER =
  "The explorer has stopped, or cannot be reached. Start it again with `topology-recovery explore`.";

/**
 * Never fails: a server that is gone, silent or refusing serves nothing, and `problem` says why.
 * @returns {Promise<Served>}
 */
export async function askServer(release = "") {
  try {
    const url = `api/releases?${new URLSearchParams({ release })}`;
    return await request(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  } catch (error) {
    const unanswered = error instanceof TypeError || error instanceof DOMException;
    return { releases: [], problem: unanswered ? NO_ANSWER : messageOf(error) };
  }
}

/**
 * Whether anything that was loaded under the first answer may no longer be served.
 * @type {(before: Served, after: Served) => boolean}
 */
export function isRevoked(before, after) {
  const remaining = after.releases.map(({ id }) => id);
  const lostRelease = before.releases.some(({ id }) => !remaining.includes(id));
  return Boolean(after.problem) || before.server !== after.server || lostRelease;
}

/** @type {(before: Served, after: Served) => boolean} */
export const differs = (before, after) =>
  before.problem !== after.problem ||
  before.server !== after.server ||
  JSON.stringify(before.releases) !== JSON.stringify(after.releases);
