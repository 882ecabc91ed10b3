// The page: which views the address asks for, redrawing only those that it changed.
/** @import { Served } from "./answers.js" */
/** @import { Tab, View } from "./tabs.js" */
/** @import { State } from "./types.js" */
import {
  buttons,
  byId,
  clearDialog,
  hideTooltip,
  hint,
  html,
  openDialog,
  select,
  setContent,
} from "./dom.js";
import { showNotes } from "./notes.js";
import { address, forgetAnswers, messageOf } from "./requests.js";
import { askServer, CHECK_EVERY_MS, differs, isRevoked } from "./served.js";
import { currentState, NO_SELECTIONS, personInView, replaceState, update } from "./state.js";
import { TAB_LOADERS, TAB_TITLES } from "./tabs.js";

const AS_RELEASED = { ...NO_SELECTIONS, choice: null };
const SCROLLING = ".scroll, .sideways";
const header = byId("header");
const main = byId("main");
const problem = byId("problem");

/**
 * The server's last answer.
 * @type {Served}
 */
let served = { releases: [] };
let confirmedAt = 0;
// Serial numbers, by which a late answer is dropped.
let latestDraw = 0;
let latestCheck = 0;
let latestAnswered = 0;
/**
 * For a return to the person's tab.
 * @type {State}
 */
let lastPerson = {};

/** @param {unknown} error */
function showProblem(error) {
  problem.textContent = messageOf(error);
  problem.hidden = false;
}

/** @param {string} toml */
function showSettings(toml) {
  openDialog(
    "Keep these settings",
    hint("Put these keys in the [behavior] section of study.toml, and run the study."),
    html("textarea", { readonly: true, "aria-label": "Settings" }, toml),
  );
}

/** @param {string} current which may be no release that is served */
function releaseMenu(current) {
  const titles = Object.fromEntries(
    served.releases.map(({ id, created_at }) => [id, `${id} (${created_at.slice(0, 10)})`]),
  );
  const options = Object.hasOwn(titles, current) ? titles : { [current]: "choose", ...titles };
  return select("Release", options, current, (release) => update({ ...AS_RELEASED, release }));
}

/** @type {(state: State, toml?: string) => void} */
function drawHeader(state, toml) {
  const release = served.releases.find(({ id }) => id === state.release);
  document.body.dataset.synthetic = String(Boolean(release?.synthetic));
  setContent(
    header,
    html("h1", {}, "topology-recovery"),
    html(
      "nav",
      {},
      buttons(TAB_TITLES, state.tab, (tab) => update({ ...lastPerson, tab })),
    ),
    toml &&
      html(
        "button",
        { class: "changed", onclick: () => showSettings(toml) },
        "Recomputed here: settings to paste",
      ),
    state.choice && html("button", { onclick: () => update(AS_RELEASED) }, "Back to the release"),
    release?.synthetic && html("span", { class: "synthetic" }, "Synthetic data"),
    served.show_text && html("span", { class: "synthetic" }, "Private: shows posts"),
    served.releases.length > 0 && releaseMenu(state.release ?? ""),
    served.server && html("button", { onclick: () => showNotes().catch(showProblem) }, "Notes"),
    release && html("a", { href: address("report"), target: "_blank" }, "Report"),
  );
}

/** @type {(slot: HTMLElement, view: View, state: State) => void} */
function drawView(slot, view, state) {
  const values = view.reads.map((key) => state[key]);
  const reads = JSON.stringify([state.tab, state.release, state.choice, ...values]);
  if (slot.dataset.reads === reads) return;
  // The list of patterns keeps its place until it is sorted anew.
  const keepsTop = slot.id === "patterns" && slot.dataset.sort === String(state.sort);
  const scrolled = slot.querySelector(SCROLLING);
  const position = { top: keepsTop ? scrolled?.scrollTop : 0, left: scrolled?.scrollLeft };
  slot.replaceChildren(view.draw());
  slot.querySelector(SCROLLING)?.scrollTo(position);
  Object.assign(slot.dataset, { reads, sort: state.sort });
}

/** @type {(tab: Tab, state: State) => void} */
function drawViews({ layout = "", views }, state) {
  if (main.className !== layout || !main.children.length) {
    main.className = layout;
    setContent(
      main,
      Object.keys(views).map((id) => html("div", { id })),
    );
  }
  for (const [id, view] of Object.entries(views)) drawView(byId(id), view, state);
}

/** Takes down all that came from the server, and drops what is on its way. */
function wipe() {
  latestDraw++;
  lastPerson = {};
  forgetAnswers();
  main.replaceChildren();
  hideTooltip();
  clearDialog();
}

/** Puts a release and a tab into an address that lacks them. */
function completeAddress() {
  const state = currentState();
  const newest = served.releases.at(0);
  const defaultTab = newest && (newest.has_behavior ? "behavior" : "cohort");
  const tab = state.tab && Object.hasOwn(TAB_LOADERS, state.tab) ? state.tab : defaultTab;
  replaceState({ ...state, release: state.release || newest?.id, tab });
}

/** @param {State} state */
async function loadTab(state) {
  if (served.problem || !state.tab) throw new Error(served.problem ?? "There is no release here.");
  return TAB_LOADERS[state.tab](state, served);
}

async function draw() {
  const serial = ++latestDraw;
  completeAddress();
  const state = currentState();
  if (state.tab === "person") lastPerson = personInView();
  main.setAttribute("aria-busy", "true");
  const [loaded] = await Promise.allSettled([loadTab(state)]);
  if (serial !== latestDraw) return;

  const keyboardFocus = document.querySelector(":focus-visible")?.getAttribute("data-key");
  hideTooltip();
  problem.hidden = true;
  if (loaded.status === "fulfilled") {
    drawHeader(state, loaded.value.toml);
    drawViews(loaded.value, state);
  } else {
    drawHeader(state);
    main.replaceChildren();
    showProblem(loaded.reason);
  }
  if (keyboardFocus) {
    /** @type {HTMLElement | SVGElement | null} */
    const redrawn = document.querySelector(`[data-key="${CSS.escape(keyboardFocus)}"]`);
    redrawn?.focus({ preventScroll: true });
  }
  main.setAttribute("aria-busy", "false");
}

/** Asks what is served, and draws if that or the address has changed. */
async function check({ addressChanged = false } = {}) {
  // A tab that slept, or was in the background, shows nothing until the server has confirmed it.
  if (Date.now() - confirmedAt > 3 * CHECK_EVERY_MS) document.body.classList.add("unconfirmed");
  const serial = ++latestCheck;
  const { release } = currentState();
  const answer = await askServer(release);
  if (release !== currentState().release) return; // a check of the new address follows
  const before = served;
  if (serial > latestAnswered) {
    served = answer;
    latestAnswered = serial;
    confirmedAt = Date.now();
  }
  const changed = differs(before, served);
  if (changed && isRevoked(before, served)) wipe();
  document.body.classList.remove("unconfirmed");
  // Not awaited: the checks must go on while a slow view loads.
  if (changed || addressChanged) void draw();
}

function followAddress() {
  latestDraw++;
  main.setAttribute("aria-busy", "true");
  void check({ addressChanged: true });
}

function keepChecking() {
  setTimeout(() => check().finally(keepChecking), CHECK_EVERY_MS);
}

for (const type of ["statechange", "hashchange", "pageshow"]) addEventListener(type, followAddress);
// The browser may keep a page that is left, and put it back as it was on Back or Forward.
addEventListener("pagehide", wipe);
for (const type of ["focus", "visibilitychange"]) addEventListener(type, () => check());
addEventListener("keydown", (event) => event.key === "Escape" && hideTooltip());
// A click whose request fails, or a view that cannot be drawn, must not fail in silence.
addEventListener("unhandledrejection", (event) => {
  showProblem(event.reason);
  problem.scrollIntoView({ block: "nearest" });
});
keepChecking();
