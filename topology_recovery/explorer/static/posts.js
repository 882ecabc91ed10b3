// A person's posts. They come from the warehouse, which changes, so they are kept nowhere but on the page.
import { h, hint, missing } from "./dom.js";
import { panel } from "./panel.js";
import { address, request } from "./state.js";

const entry = (post) => [
  hint(`Day ${Math.round(post.day)}, r/${post.community}`),
  h("p", { class: "post" }, post.text),
];

/** Fills itself, so that a run which holds the warehouse delays no other view. */
export function postsPanel(user) {
  const list = h("div", { class: "scroll", tabindex: 0 }, hint("Reading the study…"));
  request(address("posts", { user }))
    .then((posts) =>
      posts.length ? posts.flatMap(entry) : [missing("The study holds no posts of this person.")],
    )
    .catch((error) => [missing(error.message)])
    .then((content) => list.replaceChildren(...content));
  return panel("Posts (private)", { svg: false }, list);
}
