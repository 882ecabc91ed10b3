// The Behavior Stage View.
/** @import { Behavior, Stage } from "./answers.js" */
/** @import { State } from "./types.js" */
import { required, sum } from "./arrays.js";
import { drawing, rect } from "./charts.js";
import { GREY } from "./colors.js";
import { diagnostics, mergeButton, slider } from "./counter.js";
import { buttons, hint, html, pressable, setAttributes, setContent, svg } from "./dom.js";
import { fixed, words } from "./format.js";
import { GLYPH_WIDTH, glyph, glyphHeight, glyphRows } from "./glyph.js";
import { panel } from "./panel.js";
import { changeChoice, splitList, toggled, update } from "./state.js";

const NOTABLE_SD = 0.075; // two stages differ by 15 points
const SHORTEST_DRAG = 5;
const FEWEST_COLUMNS = 6;
const COLUMNS_THAT_FIT = 7;
const COLUMNS_WHEN_SCROLLING = 7.4; // the part of a glyph shows that there are more

/**
 * The levels and types whose shares vary most among the compared stages.
 * @type {(behavior: Behavior, compared: Stage[]) => string[]}
 */
function differingValues(behavior, compared) {
  const values = glyphRows(behavior).map((row) => row.value);
  return values.filter((value) => {
    const shares = compared.map((stage) => stage.shares[value]?.[0] ?? 0);
    const mean = sum(shares) / shares.length;
    const variance = sum(shares.map((share) => (share - mean) ** 2)) / shares.length;
    return Math.sqrt(variance) >= NOTABLE_SD;
  });
}

/**
 * A glyph's title bar: a click compares, and a drag or an arrow key moves the glyph.
 * @param {Stage} stage
 * @param {object} options
 * @param {string[]} options.order
 * @param {string[]} options.picked
 * @param {number | undefined} options.stability
 * @param {(offset: number) => void} options.shiftGlyph draws it this far from its place
 */
function titleBar(stage, { order, picked, stability, shiftGlyph }) {
  const id = String(stage.stage);
  const index = order.indexOf(id);
  const compare = () => update({ compare: toggled(picked, id) });
  const press = pressable(`stage ${id}`, `Stage ${id}: ${stage.name}`, compare);
  const bar = rect(1, 1, GLYPH_WIDTH - 5, 58, "transparent");

  /** @param {number} columns */
  function moveBy(columns) {
    const others = order.toSpliced(index, 1);
    update({ order: others.toSpliced(Math.max(0, index + columns), 0, id).join(",") });
  }

  /**
   * Null unless the pointer was pressed here.
   * @type {number | null}
   */
  let startX = null;
  let dragged = false;
  /**
   * In the drawing's units.
   * @type {(event: PointerEvent, fromX: number) => number}
   */
  const offset = (event, fromX) => (event.clientX - fromX) / required(bar.getScreenCTM()).a;

  setAttributes(bar, {
    ...press,
    "aria-pressed": picked.includes(id),
    style: { touchAction: "none" },
    tip: stability === undefined ? stage.name : `${stage.name}; stability ${fixed(stability)}`,
    // The browser ends a drag with a click.
    onclick: () => dragged || compare(),
    onkeydown: (event) => {
      if (event.key === "ArrowLeft") moveBy(-1);
      else if (event.key === "ArrowRight") moveBy(1);
      else press.onkeydown(event);
    },
    onpointerdown: (event) => {
      startX = event.clientX;
      dragged = false;
      bar.setPointerCapture(event.pointerId);
    },
    onpointermove: (event) => {
      if (startX === null) return;
      dragged ||= Math.abs(offset(event, startX)) > SHORTEST_DRAG;
      shiftGlyph(offset(event, startX));
    },
    onpointerup: (event) => {
      if (startX === null) return;
      const columns = Math.round(offset(event, startX) / GLYPH_WIDTH);
      startX = null;
      shiftGlyph(0);
      if (dragged) moveBy(columns);
    },
  });
  return bar;
}

/** @type {(behavior: Behavior, picked: string[], temporal: boolean) => Element[]} */
function stageControls(behavior, picked, temporal) {
  const { stages: k, merge_stages: merges } = behavior.choice;
  const modes = { statistical: "Statistical", temporal: "Temporal" };
  const sizes = behavior.stages.map((stage) => stage.segments);
  return [
    buttons(modes, temporal ? "temporal" : "statistical", (mode) => update({ mode })),
    slider("Number of stages", k, (stages) => changeChoice({ stages, merge_stages: [] })),
    diagnostics(behavior.stage_diagnostics, k, sizes, GREY, 250),
    mergeButton("Merge stages", picked, () =>
      changeChoice({ merge_stages: [...merges, picked.map(Number)] }),
    ),
  ];
}

/** @type {(behavior: Behavior, state: State) => HTMLElement} */
export function stageView(behavior, state) {
  const stages = new Map(behavior.stages.map((stage) => [String(stage.stage), stage]));
  const arranged = splitList(state.order).filter((id) => stages.has(id));
  const order = [...new Set([...arranged, ...stages.keys()])];
  const picked = splitList(state.compare).filter((id) => stages.has(id));
  const temporal = state.mode === "temporal";
  const differing = differingValues(
    behavior,
    picked.map((id) => required(stages.get(id))),
  );

  const glyphs = order.map((id, index) => {
    const stage = required(stages.get(id));
    const group = svg("g", { "data-stage": id });
    /** @param {number} offset */
    const shiftGlyph = (offset) =>
      group.setAttribute("transform", `translate(${index * GLYPH_WIDTH + offset} 0)`);
    shiftGlyph(0);
    const look = picked.includes(id) ? { temporal, picked: true, differing } : { temporal };
    const bar = titleBar(stage, { order, picked, stability: behavior.stability[id], shiftGlyph });
    setContent(group, glyph(behavior, stage, look), bar);
    return group;
  });
  const columns = Math.max(order.length, FEWEST_COLUMNS);
  const scrolls = columns > COLUMNS_THAT_FIT;
  const figure = drawing(columns * GLYPH_WIDTH, glyphHeight(behavior), "Stages", glyphs);
  figure.style.width = `${scrolls ? (100 * columns) / COLUMNS_WHEN_SCROLLING : 100}%`;

  const rows = [words(behavior.status.name), ...behavior.sides.map((side) => `${side.name} types`)];
  const marks = temporal
    ? "Areas: shares over five aligned positions."
    : "Bars: share of windows. Linked dots: what occurs together.";
  return panel(
    "Behavior Stage View",
    { table: "stage_profiles", controls: stageControls(behavior, picked, temporal) },
    html("div", { class: "sideways" }, figure),
    hint(
      `Rows: ${rows.join(", ")}. ${marks} `,
      "Click titles to compare (large differences turn bold); drag them, or use the arrow keys, to reorder.",
      scrolls && html("b", {}, ` Scroll sideways for all ${columns} stages.`),
    ),
  );
}
