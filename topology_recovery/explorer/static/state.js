// All that is shown follows from the address, so a view can be bookmarked, sent or noted.

export const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const list = (value) => (value ? value.split(",") : []);
export const toggled = (items, item) =>
  (items.includes(item) ? items.filter((other) => other !== item) : [...items, item]).join(",");

const isOfPerson = ([key]) => ["user", "seed", "angles"].includes(key);

export const personInView = () => Object.fromEntries(Object.entries(state()).filter(isOfPerson));

/** Only the person's tab may name them: an address is sent on, and `forget` finds notes by theirs. */
function fragment(view) {
  const given = Object.entries(view).filter(([, value]) => value || value === 0);
  return `#${new URLSearchParams(given.filter((entry) => view.tab === "person" || !isOfPerson(entry)))}`;
}

export const replaceState = (view) => history.replaceState(null, "", fragment(view));

export function update(changes) {
  history.pushState(null, "", fragment({ ...state(), ...changes }));
  dispatchEvent(new Event("statechange"));
}

/** What refers to stages by number, and so means nothing once they are fitted again. */
export const SELECTIONS = {
  pattern: null,
  transition: null,
  compare: null,
  order: null,
  has: null,
  types: null,
};

export function choose(changes) {
  update({
    ...SELECTIONS,
    choice: JSON.stringify({ ...JSON.parse(state().choice ?? "{}"), ...changes }),
  });
}

export function address(route, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return `api/${encodeURIComponent(state().release)}/${route}?${new URLSearchParams(given)}`;
}

export async function request(url, options) {
  const response = await fetch(url, options);
  if (response.ok) return response.json();
  const isText = response.headers.get("Content-Type")?.startsWith("text/plain");
  const { detail } = isText
    ? { detail: await response.text() }
    : await response.json().catch(() => ({}));
  throw new Error(
    typeof detail === "string" ? detail : `The explorer refused this (${response.status}).`,
  );
}

const answers = new Map();

export const forgetAnswers = () => answers.clear();

/** A release never changes, so each answer is asked for once while it is served. */
export function load(route, parameters) {
  const url = address(route, parameters);
  if (!answers.has(url)) answers.set(url, request(url));
  return answers.get(url).catch((error) => {
    answers.delete(url);
    throw error;
  });
}
