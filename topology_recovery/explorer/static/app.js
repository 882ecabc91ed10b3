// The page: which views the address asks for, redrawing only those that it changed.
import { clusterView } from "./clusters.js";
import { cohortView } from "./cohort.js";
import { detailView } from "./detail.js";
import { buttons, clearDialog, h, hideTooltip, hint, missing, openDialog, select } from "./dom.js";
import { showNotes } from "./notes.js";
import { patternView } from "./patterns.js";
import { personView } from "./person.js";
import { progressionView } from "./progression.js";
import { CHECK_EVERY_MS, askServer, differs, isRevoked } from "./served.js";
import { stageView } from "./stages.js";
import {
  SELECTIONS,
  address,
  forgetAnswers,
  load,
  personInView,
  replaceState,
  state,
  update,
} from "./state.js";
import { validationView } from "./validation.js";

const TABS = {
  behavior: "Behaviour",
  cohort: "Trajectories",
  person: "Person",
  validation: "Validation",
};
const RESET = { ...SELECTIONS, choice: null };
const [header, main, problem] = ["header", "main", "problem"].map((id) =>
  document.getElementById(id),
);
let library = { releases: [] },
  confirmedAt = 0; // the server's last answer, and when it came
let latestDraw = 0,
  latestCheck = 0,
  latestAnswered = 0; // serial numbers, by which a late answer is dropped
let lastPerson = {}; // for a return to the person's tab

const whole = (data, keys, draw) => ({
  views: { whole: [keys, () => (data.missing ? missing(data.missing) : draw())] },
});

/** Each tab gives its views: the parts of the state that one reads, and how to draw it. */
const LOADERS = {
  async behavior(now) {
    const { choice, pattern } = now,
      data = await load("behavior", { choice });
    if (data.missing) return whole(data, []);
    const [source, target] = now.transition?.split("-") ?? [];
    const [aligned, transition] = await Promise.all([
      data.patterns.some((row) => row.pattern === pattern) && load("pattern", { choice, pattern }),
      target && load("transition", { choice, source, target }),
    ]);
    const views = {
      clusters: [["types"], () => clusterView(data, now)],
      stages: [["mode", "compare", "order"], () => stageView(data, now)],
      progression: [["pattern", "group", "within"], () => progressionView(data, now, aligned)],
      patterns: [["pattern", "has", "length", "sort"], () => patternView(data, now)],
      detail: [["pattern", "transition"], () => detailView(data, now, aligned, transition)],
    };
    return { layout: "behavior", views, toml: !data.is_released && data.toml };
  },
  async cohort(now) {
    const data = await load("cohort");
    return whole(data, ["brush", "features"], () => cohortView(data, now));
  },
  async person(now) {
    const { user, seed, choice } = now;
    const data = user
      ? await load("person", { user, seed, choice })
      : { missing: "Choose a person under Trajectories, or from a pattern under Behaviour." };
    const stages = data.windows?.length ? (await load("behavior", { choice })).stages : [];
    return whole(data, ["user", "seed"], () => personView(data, stages, now, library.show_text));
  },
  async validation() {
    const data = await load("validation");
    return whole(data, [], () => validationView(data));
  },
};

function drawHeader(now, toml) {
  const release = library.releases.find(({ id }) => id === now.release);
  const names = Object.fromEntries(
    library.releases.map(({ id, created_at: at }) => [id, `${id} (${at.slice(0, 10)})`]),
  );
  const paste = () =>
    openDialog(
      "Keep these settings",
      hint("Put these keys in the [behavior] section of study.toml, and run the study."),
      h("textarea", { readonly: true, "aria-label": "Settings" }, toml),
    );
  document.body.dataset.synthetic = Boolean(release?.synthetic);
  header.replaceChildren(
    ...[
      h("h1", {}, "topology-recovery"),
      h(
        "nav",
        {},
        buttons(TABS, now.tab, (tab) => update({ ...lastPerson, tab })),
      ),
      toml &&
        h("button", { class: "changed", onclick: paste }, "Recomputed here: settings to paste"),
      now.choice && h("button", { onclick: () => update(RESET) }, "Back to the release"),
      release?.synthetic && h("span", { class: "synthetic" }, "Synthetic data"),
      library.show_text && h("span", { class: "synthetic" }, "Private: shows posts"),
      library.releases.length > 0 &&
        select(
          "Release",
          { ...(!release && { [now.release]: "choose" }), ...names },
          now.release,
          (id) => update({ ...RESET, release: id }),
        ),
      library.server && h("button", { onclick: () => showNotes().catch(report) }, "Notes"),
      release && h("a", { href: address("report"), target: "_blank" }, "Report"),
    ].filter(Boolean),
  );
}

function drawViews(now, { layout = "", views }) {
  if (main.className !== layout || !main.children.length) {
    main.className = layout;
    main.replaceChildren(...Object.keys(views).map((id) => h("div", { id })));
  }
  for (const [id, [keys, draw]] of Object.entries(views)) {
    const slot = document.getElementById(id),
      reads = JSON.stringify(["tab", "release", "choice", ...keys].map((key) => now[key]));
    if (slot.dataset.reads === reads) continue;
    const scrolled = slot.querySelector(".scroll, .sideways");
    const position = {
      top: id === "patterns" && slot.dataset.sort === String(now.sort) ? scrolled?.scrollTop : 0,
      left: scrolled?.scrollLeft,
    };
    slot.replaceChildren(draw());
    slot.querySelector(".scroll, .sideways")?.scrollTo(position);
    Object.assign(slot.dataset, { reads, sort: now.sort });
  }
}

function report(error) {
  problem.textContent = error.message;
  problem.hidden = false;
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

async function draw() {
  const turn = ++latestDraw,
    newest = library.releases[0],
    given = state();
  const tab = Object.hasOwn(TABS, given.tab)
    ? given.tab
    : newest && (newest.has_behavior ? "behavior" : "cohort");
  replaceState({ ...given, release: given.release || newest?.id, tab });
  const now = state();
  if (tab === "person") lastPerson = personInView();
  main.setAttribute("aria-busy", true);
  const loaded = library.problem
    ? { error: new Error(library.problem) }
    : await LOADERS[tab](now).catch((error) => ({ error }));
  if (turn !== latestDraw) return;
  const focused = document.activeElement.dataset.key,
    byKeyboard = document.activeElement.matches(":focus-visible");
  hideTooltip();
  problem.hidden = true;
  drawHeader(now, loaded.toml);
  if (loaded.error) {
    main.replaceChildren();
    report(loaded.error);
  } else drawViews(now, loaded);
  if (focused && byKeyboard)
    document.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  main.setAttribute("aria-busy", false);
}

/** Asks what is served, and draws if that or the address has changed. */
async function check({ addressChanged = false } = {}) {
  // A tab that slept, or was in the background, shows nothing until the server has confirmed it.
  if (Date.now() - confirmedAt > 3 * CHECK_EVERY_MS) document.body.classList.add("unconfirmed");
  const turn = ++latestCheck,
    { release } = state(),
    served = await askServer(release);
  if (release !== state().release) return; // a check of the new address follows
  const before = library;
  if (turn > latestAnswered) [library, latestAnswered, confirmedAt] = [served, turn, Date.now()];
  const changed = differs(before, library);
  if (changed && isRevoked(before, library)) wipe();
  document.body.classList.remove("unconfirmed");
  if (changed || addressChanged) draw();
}

function render() {
  latestDraw++;
  main.setAttribute("aria-busy", true);
  check({ addressChanged: true });
}

const keepChecking = () => setTimeout(() => check().finally(keepChecking), CHECK_EVERY_MS);

for (const event of ["statechange", "hashchange", "pageshow"]) addEventListener(event, render);
// The browser may keep a page that is left, and put it back as it was on Back or Forward.
addEventListener("pagehide", wipe);
for (const event of ["focus", "visibilitychange"]) addEventListener(event, () => check());
addEventListener("keydown", (event) => event.key === "Escape" && hideTooltip());
keepChecking();
