// Okabe and Ito's colours, and a teal-to-orange ramp. Every mark also has a label or a shape.
/** @import { Stage } from "./answers.js" */
import { html } from "./dom.js";

export const INK = "#1c2128";
export const GREY = "#6b7280";
export const RULE = "#d5dae1";
export const BLUE = "#0072b2";
export const ORANGE = "#d55e00";
export const GREEN = "#009e73";
export const POSITIVE = "#01665e";
export const NEGATIVE = "#b35806";
export const CHANNELS = { status: "#cc79a7", proactive: "#56b4e9", reactive: "#8a7fd1" };
export const GROUPS = { recovery: BLUE, deterioration: ORANGE };

const RAMP = [
  [1, 102, 94],
  [90, 180, 172],
  [214, 214, 190],
  [245, 170, 80],
  [179, 88, 6],
];

/**
 * A fill, and an ink that can be read on it.
 * @param {number} place from the most positive at 0 to the most negative at 1
 */
export function ramp(place) {
  const steps = RAMP.length - 1;
  const step = Math.min(Math.floor(place * steps), steps - 1);
  const progress = place * steps - step;
  const [from, to] = RAMP.slice(step);
  const rgb = from.map((value, channel) => Math.round(value + (to[channel] - value) * progress));
  return { fill: `rgb(${rgb})`, ink: place < 0.13 || place > 0.92 ? "#fff" : "#000" };
}

/**
 * @param {Stage[]} stages ordered by their current positivity
 * @param {number} number
 */
export function stageColor(stages, number) {
  const rank = stages.findIndex(({ stage }) => stage === number);
  return ramp(Math.max(rank, 0) / Math.max(stages.length - 1, 1));
}

/** @type {(stages: Stage[], pattern: string) => HTMLElement[]} */
export function chips(stages, pattern) {
  return pattern.split("-").map((stage) => {
    const { fill, ink } = stageColor(stages, Number(stage));
    return html("span", { class: "chip", style: { background: fill, color: ink } }, stage);
  });
}
