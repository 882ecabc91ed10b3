// Okabe and Ito's colours, and a teal-to-orange ramp. Every mark also has a label or a shape.
import { h } from "./dom.js";

export const INK = "#1c2128",
  GREY = "#6b7280",
  RULE = "#d5dae1";
export const BLUE = "#0072b2",
  ORANGE = "#d55e00",
  GREEN = "#009e73";
export const POSITIVE = "#01665e",
  NEGATIVE = "#b35806";
export const CHANNELS = { status: "#cc79a7", proactive: "#56b4e9", reactive: "#8a7fd1" };
export const GROUPS = { recovery: BLUE, deterioration: ORANGE };

const RAMP = [
  [1, 102, 94],
  [90, 180, 172],
  [214, 214, 190],
  [245, 170, 80],
  [179, 88, 6],
];

/** From the most positive at 0 to the most negative at 1. */
export function ramp(place) {
  const at = Math.min(Math.floor(place * 4), 3),
    part = place * 4 - at;
  const rgb = RAMP[at].map((value, i) => Math.round(value + (RAMP[at + 1][i] - value) * part));
  return { fill: `rgb(${rgb})`, ink: place < 0.13 || place > 0.92 ? "#fff" : "#000" };
}

/** `stages` come ordered by their current positivity. */
export function stageColor(stages, stage) {
  const rank = stages.findIndex((each) => each.stage === Number(stage));
  return ramp(Math.max(rank, 0) / Math.max(stages.length - 1, 1));
}

export const chips = (stages, pattern) =>
  String(pattern)
    .split("-")
    .map((stage) => {
      const { fill, ink } = stageColor(stages, stage);
      return h("span", { class: "chip", style: { background: fill, color: ink } }, stage);
    });
