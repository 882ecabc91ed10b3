// Notes, each saved with the view that it was written on.
/** @import { Note } from "./answers.js" */
import { closeDialog, hint, html, openDialog } from "./dom.js";
import { messageOf, request } from "./requests.js";

// One field for every showing, so that what is being typed outlasts a dialog that the page closes.
const field = html("textarea", { "aria-label": "New note", maxlength: 10_000 });

/** @type {(note: Note, remove: () => void) => HTMLElement} */
function article(note, remove) {
  const bar = html(
    "div",
    { class: "bar" },
    html("span", { class: "hint" }, note.written),
    html("a", { href: `#${note.view}`, onclick: closeDialog }, "Open its view"),
    html(
      "button",
      { class: "link", onclick: () => confirm("Delete this note?") && remove() },
      "Delete",
    ),
  );
  return html("article", {}, html("p", { class: "post" }, note.text), bar);
}

/** @param {Note[]} notes */
function drawNotes(notes) {
  const problem = html("p", { role: "alert" });

  /**
   * The dialog is redrawn only after success, so that a failure loses nothing typed.
   * @type {(url: string, options: RequestInit, nextDraft: string) => Promise<void>}
   */
  async function send(url, options, nextDraft) {
    try {
      drawNotes(await request(url, options));
      field.value = nextDraft;
    } catch (error) {
      problem.replaceChildren(messageOf(error));
    }
  }

  async function save() {
    if (!field.value.trim()) return;
    const body = JSON.stringify({ text: field.value.toWellFormed(), view: location.hash.slice(1) });
    const headers = { "Content-Type": "application/json" };
    await send("api/notes", { method: "POST", headers, body }, "");
  }

  /** @param {Note} note */
  const remove = (note) => send(`api/notes/${note.id}`, { method: "DELETE" }, field.value);

  openDialog(
    "Notes",
    field,
    html("button", { onclick: save }, "Save with this view"),
    problem,
    hint(
      "Notes are kept outside the releases, and outlast a refresh. Each opens the release that it was written on.",
    ),
    notes.map((note) => article(note, () => remove(note))),
  );
  field.focus();
}

export async function showNotes() {
  drawNotes(await request("api/notes"));
}
