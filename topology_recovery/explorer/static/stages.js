// The Behavior Stage View.
import { drawing, rect, sum } from "./charts.js";
import { GREY } from "./colors.js";
import { diagnostics, mergeButton, slider } from "./counter.js";
import { buttons, h, hint, pressable, s } from "./dom.js";
import { fixed, words } from "./format.js";
import { GLYPH_WIDTH, glyph, glyphHeight, glyphRows } from "./glyph.js";
import { panel } from "./panel.js";
import { choose, list, toggled, update } from "./state.js";

const NOTABLE_SD = 0.075; // two stages differ by 15 points

/** The levels and types whose shares vary most among the compared stages. */
function differing(data, compared) {
  return glyphRows(data)
    .map((row) => row.value)
    .filter((value) => {
      const shares = compared.map((stage) => stage.shares[value]?.[0] ?? 0),
        mean = sum(shares) / shares.length;
      return (
        Math.sqrt(sum(shares.map((share) => (share - mean) ** 2)) / shares.length) >= NOTABLE_SD
      );
    });
}

/** The title bar: a click compares, and a drag or an arrow key moves the glyph. */
function handle(stage, index, order, picked, stability) {
  const id = String(stage.stage);
  const move = (to) =>
    update({ order: order.toSpliced(index, 1).toSpliced(Math.max(0, to), 0, id).join(",") });
  let start = null,
    dragged = false;
  const shift = (event) => (event.clientX - start) / event.target.getScreenCTM().a;
  const press = pressable(
    `stage ${id}`,
    `Stage ${id}: ${stage.name}`,
    () => dragged || update({ compare: toggled(picked, id) }),
  );
  return rect(1, 1, GLYPH_WIDTH - 5, 58, "transparent", {
    ...press,
    "aria-pressed": picked.includes(id),
    style: { touchAction: "none" },
    tip: `${stage.name}${stability ? `; stability ${fixed(stability)}` : ""}`,
    onkeydown: (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step) move(index + step);
      else press.onkeydown(event);
    },
    onpointerdown: (event) => {
      [start, dragged] = [event.clientX, false];
      event.target.setPointerCapture(event.pointerId);
    },
    onpointermove: (event) => {
      if (start === null) return;
      dragged ||= Math.abs(shift(event)) > 5;
      event.target.parentNode.setAttribute(
        "transform",
        `translate(${index * GLYPH_WIDTH + shift(event)} 0)`,
      );
    },
    onpointerup: (event) => {
      const to = index + Math.round(shift(event) / GLYPH_WIDTH);
      start = null;
      event.target.parentNode.setAttribute("transform", `translate(${index * GLYPH_WIDTH} 0)`);
      if (dragged) move(to);
    },
  });
}

export function stageView(data, state) {
  const byId = Object.fromEntries(data.stages.map((stage) => [stage.stage, stage]));
  const known = (ids) => ids.filter((id) => Object.hasOwn(byId, id));
  const order = [
    ...new Set([...known(list(state.order)), ...data.stages.map((stage) => String(stage.stage))]),
  ];
  const picked = known(list(state.compare)),
    temporal = state.mode === "temporal";
  const notable = differing(
      data,
      picked.map((id) => byId[id]),
    ),
    columns = Math.max(order.length, 6);
  const figure = drawing(
    columns * GLYPH_WIDTH,
    glyphHeight(glyphRows(data)),
    "Stages",
    order.map((id, index) => {
      const chosen = picked.includes(id);
      return s(
        "g",
        { transform: `translate(${index * GLYPH_WIDTH} 0)`, "data-stage": id },
        glyph(data, byId[id], { temporal, chosen, differing: chosen ? notable : [] }),
        handle(byId[id], index, order, picked, data.stability[id]),
      );
    }),
  );
  figure.style.width = `${Math.max(100, (100 * columns) / (columns > 7 ? 7.4 : 7))}%`;
  const controls = [
    buttons(
      { statistical: "Statistical", temporal: "Temporal" },
      temporal ? "temporal" : "statistical",
      (mode) => update({ mode }),
    ),
    slider("Number of stages", data.choice.stages, (stages) =>
      choose({ stages, merge_stages: [] }),
    ),
    diagnostics(
      data.stage_diagnostics,
      data.choice.stages,
      data.stages.map((stage) => stage.segments),
      GREY,
      250,
    ),
    mergeButton("Merge stages", picked, () =>
      choose({ merge_stages: [...data.choice.merge_stages, picked.map(Number)] }),
    ),
  ];
  const marks = temporal
    ? "Areas: shares over five aligned positions."
    : "Bars: share of windows. Linked dots: what occurs together.";
  return panel(
    "Behavior Stage View",
    { table: "stage_profiles", controls },
    h("div", { class: "sideways" }, figure),
    hint(
      `Rows: ${[words(data.status.name), ...data.sides.map((side) => `${side.name} types`)].join(", ")}. ${marks} `,
      "Click titles to compare (large differences turn bold); drag them, or use the arrow keys, to reorder.",
      columns > 7 && h("b", {}, ` Scroll sideways for all ${columns} stages.`),
    ),
  );
}
