// A reply whose text can be changed, to see what the parser would make of it, and which can be saved as a case.

/** `place` names the reply's `attempt` and `choice`. */
function drawEditable(turn, reply, place) {
  const shown = h("div", drawReply(reply));
  if (!turn.request) return shown;

  let editedText; // only once it is edited, as a text area changes line ends
  const post = (route) => ask(`turns/${turn.id}/${route}`, { ...place, text: editedText });
  const showError = (error) => void fill(shown, drawError(error.message));
  const parse = debounced(async (isLatest) => {
    const parsed = await post("parse").then((response) => response.json(), showError);
    if (!parsed || !isLatest() || editedText === undefined) return;
    const isEmpty = !parsed.candidates.length;
    fill(shown, drawReply(parsed), isEmpty && h("p.verdict", "The parser finds no call in this text."));
  });

  const editor = h("textarea", { hidden: "", rows: 6, spellcheck: "false", "aria-label": "The model's text" });
  editor.oninput = () => {
    editedText = editor.value;
    parse();
  };
  const toggle = (event) => {
    editor.hidden = !editor.hidden;
    editor.value = editor.hidden ? "" : reply.editable;
    editor.focus();
    event.target.textContent = editor.hidden ? "Edit the text" : "Back to the original";
    editedText = undefined;
    fill(shown, drawReply(reply));
  };
  const save = () => post("case").then((response) => download(response, `case-${turn.id}.jsonl`), showError);
  const explanation = "With the whole conversation less its secrets, and the verdict above as its label";
  const buttons = h(
    "p.buttons",
    h("button", { onclick: toggle }, "Edit the text"),
    h("button", { onclick: save, title: explanation }, "Download as a case"),
  );
  return [editor, shown, buttons];
}

async function download(response, fileName) {
  const href = URL.createObjectURL(new Blob([await response.text(), "\n"]));
  h("a", { href, download: fileName }).click();
  URL.revokeObjectURL(href);
}
