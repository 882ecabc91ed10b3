// All that is shown follows from the address, so a view can be bookmarked, sent or noted.
/** @import { Choice } from "./answers.js" */
/** @import { Changes, State } from "./types.js" */

const PERSON_KEYS = ["user", "seed", "angles"];

/** @returns {State} */
export const currentState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @param {string | undefined} value */
export const splitList = (value) => (value ? value.split(",") : []);

/**
 * The list for the address, with this item added or taken out.
 * @type {(items: string[], item: string) => string}
 */
export function toggled(items, item) {
  const others = items.filter((other) => other !== item);
  return (items.includes(item) ? others : [...items, item]).join(",");
}

/** @returns {State} */
export const personInView = () =>
  Object.fromEntries(Object.entries(currentState()).filter(([key]) => PERSON_KEYS.includes(key)));

/**
 * Only the person's tab may name them: an address is sent on, and `forget` finds notes by theirs.
 * @param {Changes} state
 */
function fragment(state) {
  const parameters = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    if (value && (state.tab === "person" || !PERSON_KEYS.includes(key))) parameters.set(key, value);
  }
  return `#${parameters}`;
}

/** @param {State} state */
export const replaceState = (state) => history.replaceState(null, "", fragment(state));

/** @param {Changes} changes */
export function update(changes) {
  history.pushState(null, "", fragment({ ...currentState(), ...changes }));
  dispatchEvent(new Event("statechange"));
}

/**
 * Clears what refers to stages by number, and so means nothing once they are fitted again.
 * @type {Changes}
 */
export const NO_SELECTIONS = {
  pattern: null,
  transition: null,
  compare: null,
  order: null,
  has: null,
  types: null,
};

/** @param {Partial<Choice>} settings */
export function changeChoice(settings) {
  const choice = { ...JSON.parse(currentState().choice ?? "{}"), ...settings };
  update({ ...NO_SELECTIONS, choice: JSON.stringify(choice) });
}
