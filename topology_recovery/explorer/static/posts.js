// A person's posts. They come from the warehouse, which changes, so only the page holds them.
/** @import { Post } from "./answers.js" */
import { hint, html, missing, setContent } from "./dom.js";
import { panel } from "./panel.js";
import { address, messageOf, request } from "./requests.js";

/** @param {Post[]} posts */
function entries(posts) {
  if (!posts.length) return missing("The study holds no posts of this person.");
  return posts.map((post) => [
    hint(`Day ${Math.round(post.day)}, r/${post.community}`),
    html("p", { class: "post" }, post.text),
  ]);
}

/**
 * Fills itself, so that a run which holds the warehouse delays no other view.
 * @param {string} user
 */
export function postsPanel(user) {
  const list = html("div", { class: "scroll", tabindex: 0 }, hint("Reading the study…"));
  /** @type {Promise<Post[]>} */
  const answer = request(address("posts", { user }));
  answer.then(
    (posts) => setContent(list, entries(posts)),
    (error) => setContent(list, missing(messageOf(error))),
  );
  return panel("Posts (private)", { svg: false }, list);
}
