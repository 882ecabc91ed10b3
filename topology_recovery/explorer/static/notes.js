// Notes, each saved with the view that it was written on.
import { h, hint, openDialog } from "./dom.js";
import { request } from "./state.js";

// One field for every showing, so that what is being typed outlasts a dialog that the page closes.
const text = h("textarea", { "aria-label": "New note", maxlength: 10_000 });

export async function showNotes(notes = request("api/notes"), draft = text.value) {
  const problem = h("p", { role: "alert" });
  text.value = draft;
  // The dialog is redrawn only after success, so that a failure loses nothing typed.
  const send = (url, options, kept) =>
    request(url, options).then(
      (changed) => showNotes(changed, kept),
      (error) => problem.replaceChildren(error.message),
    );
  const save = () =>
    text.value.trim() &&
    send(
      "api/notes",
      {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ text: text.value.toWellFormed(), view: location.hash.slice(1) }),
      },
      "",
    );
  openDialog(
    "Notes",
    text,
    h("button", { onclick: save }, "Save with this view"),
    problem,
    hint(
      "Notes are kept outside the releases, and outlast a refresh. Each opens the release that it was written on.",
    ),
    (await notes).map((note) =>
      h(
        "article",
        {},
        h("p", { class: "post" }, note.text),
        h(
          "div",
          { class: "bar" },
          h("span", { class: "hint" }, note.written),
          h(
            "a",
            { href: `#${note.view}`, onclick: () => document.getElementById("dialog").close() },
            "Open its view",
          ),
          h(
            "button",
            {
              class: "link",
              onclick: () =>
                confirm("Delete this note?") &&
                send(`api/notes/${note.id}`, { method: "DELETE" }, text.value),
            },
            "Delete",
          ),
        ),
      ),
    ),
  );
  text.focus();
}
