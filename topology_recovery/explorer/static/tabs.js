// What each tab loads, and the views that it is made of.
/** @import { Served } from "./answers.js" */
/** @import { State } from "./types.js" */
import { clusterView } from "./clusters.js";
import { cohortView } from "./cohort.js";
import { detailView } from "./detail.js";
import { missing } from "./dom.js";
import { patternView } from "./patterns.js";
import { personView } from "./person.js";
import { progressionView } from "./progression.js";
import { load } from "./requests.js";
import { stageView } from "./stages.js";
import { validationView } from "./validation.js";

/**
 * @typedef {object} View
 * @property {(keyof State)[]} reads it is drawn again only when one of these changes
 * @property {() => Node} draw
 *
 * @typedef {object} Tab
 * @property {Record<string, View>} views by the id of their element
 * @property {string} [layout] a class of style.css
 * @property {string} [toml] the settings, if they are not the release's
 *
 * @typedef {(state: State, served: Served) => Promise<Tab>} Loader
 */

const NO_PERSON = "Choose a person under Trajectories, or from a pattern under Behaviour.";

/** @type {(reads: View["reads"], draw: View["draw"]) => Tab} */
const singleView = (reads, draw) => ({ views: { whole: { reads, draw } } });

/** @type {Loader} */
async function behaviorTab(state) {
  const { choice, pattern } = state;
  const behavior = await load("behavior", { choice });
  if ("missing" in behavior) return singleView([], () => missing(behavior.missing));
  const isFrequent = behavior.patterns.some((row) => row.pattern === pattern);
  const [source, target] = state.transition?.split("-") ?? [];
  const [aligned, transition] = await Promise.all([
    isFrequent ? load("pattern", { choice, pattern }) : null,
    target ? load("transition", { choice, source, target }) : null,
  ]);
  return {
    layout: "behavior",
    toml: behavior.is_released ? undefined : behavior.toml,
    views: {
      clusters: { reads: ["types"], draw: () => clusterView(behavior, state) },
      stages: { reads: ["mode", "compare", "order"], draw: () => stageView(behavior, state) },
      progression: {
        reads: ["pattern", "group", "within"],
        draw: () => progressionView(behavior, state, aligned),
      },
      patterns: {
        reads: ["pattern", "has", "length", "sort"],
        draw: () => patternView(behavior, state),
      },
      detail: {
        reads: ["pattern", "transition"],
        draw: () => detailView(behavior, state, aligned, transition),
      },
    },
  };
}

/** @type {Loader} */
async function cohortTab(state) {
  const cohort = await load("cohort");
  if ("missing" in cohort) return singleView([], () => missing(cohort.missing));
  return singleView(["brush", "features"], () => cohortView(cohort, state));
}

/** @type {Loader} */
async function personTab(state, served) {
  const { user, seed, choice } = state;
  if (!user) return singleView(["user"], () => missing(NO_PERSON));
  const person = await load("person", { user, seed, choice });
  if ("missing" in person) return singleView(["user"], () => missing(person.missing));
  const behavior = person.windows.length ? await load("behavior", { choice }) : null;
  const stages = behavior && "stages" in behavior ? behavior.stages : [];
  const options = { angles: state.angles, showText: served.show_text };
  return singleView(["user", "seed"], () => personView(user, person, stages, options));
}

/** @type {Loader} */
async function validationTab() {
  const validation = await load("validation");
  if ("missing" in validation) return singleView([], () => missing(validation.missing));
  return singleView([], () => validationView(validation));
}

export const TAB_TITLES = {
  behavior: "Behaviour",
  cohort: "Trajectories",
  person: "Person",
  validation: "Validation",
};

/** @type {Record<string, Loader>} */
export const TAB_LOADERS = {
  behavior: behaviorTab,
  cohort: cohortTab,
  person: personTab,
  validation: validationTab,
};
