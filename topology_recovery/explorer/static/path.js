// A trajectory in 3-D, drawn as SVG so that it turns by keyboard and exports as it looks.
/** @import { Trajectory } from "./answers.js" */
/** @import { Content, Point, Range } from "./types.js" */
import { clamp, extent, last } from "./arrays.js";
import { drawing, legend, line, note, rect, scale } from "./charts.js";
import { INK, ORANGE, RULE } from "./colors.js";
import { html, setContent, svg } from "./dom.js";
import { splitList, update } from "./state.js";

/**
 * @typedef {"turn" | "tilt" | "posts"} Control
 * @typedef {Record<Control, number>} Camera the angles in degrees, and how many posts show
 */

const WIDTH = 450;
const HEIGHT = 350;
const RADIUS = 160;

/** @param {number} age from 0 at the first post to 1 at the last */
const shade = (age) => `hsl(${195 + 45 * age} 70% ${75 - 52 * age}%)`;

/** @param {number} degrees */
const radians = (degrees) => (degrees * Math.PI) / 180;

/** @type {(x: number, y: number) => SVGElement} */
const cross = (x, y) =>
  svg("path", {
    d: `M${x - 5} ${y - 5}l10 10m0 -10l-10 10`,
    stroke: ORANGE,
    "stroke-width": 3,
    class: "center",
  });

/** @type {(vector: number[], camera: Camera) => Point} */
function flatten([x, y, z], camera) {
  const turn = radians(camera.turn);
  const tilt = radians(camera.tilt);
  const across = x * Math.cos(turn) - y * Math.sin(turn);
  const depth = x * Math.sin(turn) + y * Math.cos(turn);
  return [across, -depth * Math.sin(tilt) - z * Math.cos(tilt)];
}

/**
 * From space to the drawing, such that all these places fit at any angle.
 * @type {(places: number[][], camera: Camera) => (place: number[]) => Point}
 */
function projection(places, camera) {
  const middle = [0, 1, 2].map((axis) => {
    const [low, high] = extent(places.map((place) => place[axis]));
    return (low + high) / 2;
  });
  /** @param {number[]} place */
  const fromMiddle = (place) => place.map((value, axis) => value - middle[axis]);
  const farthest = Math.max(...places.map((place) => Math.hypot(...fromMiddle(place)))) || 1;
  return (place) => {
    const [x, y] = flatten(
      fromMiddle(place).map((value) => (value / farthest) * RADIUS),
      camera,
    );
    return [x + WIDTH / 2, y + HEIGHT / 2 + 8];
  };
}

/**
 * The directions of the three axes, in a corner.
 * @param {Camera} camera
 */
function compass(camera) {
  return ["x", "y", "z"].map((name, axis) => {
    const [x, y] = flatten([0, 0, 0].with(axis, 24), camera);
    return [
      line(38, HEIGHT - 38, 38 + x, HEIGHT - 38 + y, RULE, { "stroke-width": 2 }),
      note(38 + x * 1.3, HEIGHT - 35 + y * 1.3, name, "middle"),
    ];
  });
}

/** @type {(trajectory: Trajectory, camera: Camera) => Content} */
function marks({ points, center }, camera) {
  const project = projection(
    points.map(({ x, y, z }) => [x, y, z]),
    camera,
  );
  const lastDay = last(points).day;
  const age = scale([0, lastDay], [0, 1]);
  const posts = points
    .slice(0, camera.posts)
    .map(({ x, y, z, day }) => ({ place: project([x, y, z]), color: shade(age(day)), day }));
  const steps = posts
    .slice(1)
    .map(({ place, color }, previous) =>
      line(...posts[previous].place, ...place, color, { "stroke-opacity": 0.6 }),
    );
  const dots = posts.map(({ place: [cx, cy], color, day }, index) => {
    const stroke = index === posts.length - 1 ? INK : "#fff";
    const tip = `Post ${index + 1}, day ${Math.round(day)}`;
    return svg("circle", { cx, cy, r: 3.5, fill: color, stroke, tip });
  });
  const key = legend(
    6,
    9,
    [
      ["day 0", rect(0, -4, 9, 9, shade(0))],
      [`day ${Math.round(lastDay)}`, rect(0, -4, 9, 9, shade(1))],
      ["centre of the first five posts", cross(5, 0)],
    ],
    70,
  );
  return [compass(camera), steps, dots, cross(...project(center)), key];
}

/** @type {(trajectory: Trajectory, angles: string | undefined) => Content} */
export function pathView(trajectory, angles) {
  const [turn = 30, tilt = 20] = splitList(angles).map((angle) => Number(angle) || 0);
  const camera = { turn, tilt, posts: trajectory.points.length };
  /** @type {Record<Control, Range>} */
  const limits = { turn: [-180, 180], tilt: [-90, 90], posts: [1, trajectory.points.length] };
  const figure = drawing(
    WIDTH,
    HEIGHT,
    "The trajectory in three dimensions",
    marks(trajectory, camera),
  );
  const saveAngles = () =>
    update({ angles: `${Math.round(camera.turn)},${Math.round(camera.tilt)}` });

  /** @type {(control: Control, label: string) => HTMLInputElement} */
  function slider(control, label) {
    const [min, max] = limits[control];
    const input = html("input", {
      type: "range",
      min,
      max,
      value: camera[control],
      "aria-label": label,
      onchange: saveAngles,
    });
    input.addEventListener("input", () => adjust(control, Number(input.value)));
    return input;
  }
  const sliders = {
    turn: slider("turn", "Turn"),
    tilt: slider("tilt", "Tilt"),
    posts: slider("posts", "Posts"),
  };

  /** @type {(control: Control, value: number) => void} */
  function adjust(control, value) {
    camera[control] = clamp(value, limits[control]);
    sliders[control].value = String(camera[control]);
    setContent(figure, marks(trajectory, camera));
  }

  figure.onpointerdown = (event) => figure.setPointerCapture(event.pointerId);
  figure.onpointerup = saveAngles;
  figure.onpointermove = (event) => {
    if (!figure.hasPointerCapture(event.pointerId)) return;
    adjust("turn", camera.turn + event.movementX / 2);
    adjust("tilt", camera.tilt + event.movementY / 2);
  };
  figure.style.cursor = "grab";
  const labelled = Object.values(sliders).map((input) =>
    html("label", {}, input.getAttribute("aria-label"), input),
  );
  return [figure, html("div", { class: "bar" }, labelled)];
}
