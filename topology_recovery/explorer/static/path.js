// A trajectory in 3-D, drawn as SVG so that it turns by keyboard and exports as it looks.
import { drawing, legend, line, note, rect, scale } from "./charts.js";
import { INK, ORANGE, RULE } from "./colors.js";
import { h, s } from "./dom.js";
import { list, update } from "./state.js";

const WIDTH = 450,
  HEIGHT = 350;
const shade = (share) => `hsl(${195 + 45 * share} 70% ${75 - 52 * share}%)`;
const cross = (x, y) =>
  s("path", {
    d: `M${x - 5} ${y - 5}l10 10m0 -10l-10 10`,
    stroke: ORANGE,
    "stroke-width": 3,
    class: "center",
  });

function marks({ points, center }, [turn, tilt, shown]) {
  const places = points.map((point) => [point.x, point.y, point.z]);
  const middle = [0, 1, 2].map(
    (axis) =>
      (Math.min(...places.map((p) => p[axis])) + Math.max(...places.map((p) => p[axis]))) / 2,
  );
  const radius =
    Math.max(...places.map((p) => Math.hypot(...p.map((v, axis) => v - middle[axis])))) || 1;
  const [a, b] = [turn, tilt].map((degrees) => (degrees * Math.PI) / 180);
  const turned = ([x, y, z]) => [
    x * Math.cos(a) - y * Math.sin(a),
    -(x * Math.sin(a) + y * Math.cos(a)) * Math.sin(b) - z * Math.cos(b),
  ];
  const project = (place) =>
    turned(place.map((v, axis) => ((v - middle[axis]) / radius) * 160)).map(
      (v, i) => v + [WIDTH / 2, HEIGHT / 2 + 8][i],
    );
  const seen = places.slice(0, shown).map(project),
    age = scale([0, points.at(-1).day], [0, 1]);
  return [
    ["x", "y", "z"].map((name, axis) => {
      const [x, y] = turned([0, 0, 0].with(axis, 24));
      return [
        line(38, HEIGHT - 38, 38 + x, HEIGHT - 38 + y, RULE, { "stroke-width": 2 }),
        note(38 + x * 1.3, HEIGHT - 35 + y * 1.3, name, "middle"),
      ];
    }),
    seen
      .slice(1)
      .map((to, i) =>
        line(...seen[i], ...to, shade(age(points[i + 1].day)), { "stroke-opacity": 0.6 }),
      ),
    seen.map(([cx, cy], i) =>
      s("circle", {
        cx,
        cy,
        r: 3.5,
        fill: shade(age(points[i].day)),
        stroke: i === seen.length - 1 ? INK : "#fff",
        tip: `Post ${i + 1}, day ${Math.round(points[i].day)}`,
      }),
    ),
    cross(...project(center)),
    legend(
      6,
      9,
      [
        ["day 0", rect(0, -4, 9, 9, shade(0))],
        [`day ${Math.round(points.at(-1).day)}`, rect(0, -4, 9, 9, shade(1))],
        ["centre of the first five posts", cross(5, 0)],
      ],
      70,
    ),
  ].flat(Infinity);
}

export function pathView(trajectory, state) {
  const limits = [
    [-180, 180],
    [-90, 90],
    [1, trajectory.points.length],
  ];
  const [turn = 30, tilt = 20] = list(state.angles).map((value) => Number(value) || 0),
    view = [turn, tilt, limits[2][1]];
  const figure = drawing(
    WIDTH,
    HEIGHT,
    "The trajectory in three dimensions",
    marks(trajectory, view),
  );
  const save = () => update({ angles: view.slice(0, 2).map(Math.round).join(",") });
  const sliders = ["Turn", "Tilt", "Posts"].map((label, i) =>
    h("input", {
      type: "range",
      min: limits[i][0],
      max: limits[i][1],
      value: view[i],
      "aria-label": label,
      onchange: save,
      oninput: (event) => set(i, Number(event.target.value)),
    }),
  );
  function set(index, value) {
    sliders[index].value = view[index] = Math.min(
      Math.max(value, limits[index][0]),
      limits[index][1],
    );
    figure.replaceChildren(...marks(trajectory, view));
  }
  figure.onpointerdown = (event) => figure.setPointerCapture(event.pointerId);
  figure.onpointerup = save;
  figure.onpointermove = (event) =>
    figure.hasPointerCapture(event.pointerId) &&
    [event.movementX, event.movementY].forEach((moved, i) => set(i, view[i] + moved / 2));
  figure.style.cursor = "grab";
  return [
    figure,
    h(
      "div",
      { class: "bar" },
      sliders.map((slider) => h("label", {}, slider.getAttribute("aria-label"), slider)),
    ),
  ];
}
