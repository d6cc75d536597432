// The report's list of replies, from the blocks of replay/examples.py.

const UNKNOWN_SYNTAX = "unknown syntax"; // as in reasons.py

async function inflated(base64) {
  const [text, bytes] = [atob(base64), new Uint8Array(base64.length)];
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const packed = new Blob([bytes.subarray(0, text.length)]).stream();
  return new Response(packed.pipeThrough(new DecompressionStream("deflate"))).json();
}

/** Its rows are read at once, and its views whenever they are needed. */
async function blockOf(element) {
  const [rows, views] = element.textContent.split(" ");
  return { rows: await inflated(rows), views: () => inflated(views) };
}

function wordsOf(row, { id, prompt, error, sides }) {
  const [{ reply }] = sides;
  const texts = [reply.content, reply.reasoning].map((pieces) => pieces.map(([text]) => text).join(""));
  const calls = reply.engine_calls.flatMap(Object.values);
  const verdicts = sides.flatMap((side) => [side.fault, side.reply.candidates.map((each) => [each.row, each.says, each.detail, each.repairs])]);
  const facts = [row.where, row.model, row.tools, row.outcome, row.bucket, row.reason, row.rules, row.flags];
  return [id, facts, prompt, error, texts, calls, verdicts].flat(Infinity).join("\n").toLowerCase();
}

async function searchIn(blocks, words) {
  const found = new Set();
  for (const block of blocks) {
    block.texts ??= block.views().then((views) => views.map((view, at) => wordsOf(block.rows[at], view)));
    (await block.texts).forEach((text, at) => words.every((word) => text.includes(word)) && found.add(block.rows[at].id));
  }
  return found;
}

const placeOf = (row) => row.where.split(/[/\\](?=[^/\\]*:\d)/).pop();

/** Leads from a reply in an unknown syntax to the draft rule for its shape, or says that there is none. */
function drawDraftLink(shape) {
  const draft = [...document.querySelectorAll("[data-shape]")].find((each) => JSON.parse(each.dataset.shape) === shape);
  if (!draft?.dataset.name) return "There is no draft rule for this syntax, so write one by hand.";
  const show = (event) => {
    event.preventDefault(); // the address holds the open reply
    draft.parentElement.open = true;
    draft.parentElement.scrollIntoView();
  };
  return ["Try the draft rule ", h("a", { href: location.hash || "#", onclick: show }, draft.dataset.name), "."];
}

function drawLoss(row, advice) {
  if (row.flags.includes("salvageable")) {
    return h("p.notice.loss", { "data-kind": "recovered" }, h("strong", `Salvageable: ${row.reason}. `), advice);
  }
  const next = row.reason === UNKNOWN_SYNTAX ? drawDraftLink(row.shape) : advice;
  return h("p.notice.loss", { "data-kind": "failed" }, h("strong", `Still lost: ${row.reason}. `), "What to do: ", next);
}

async function drawListed(row) {
  if (!row) throw new Error("This report has no such reply.");
  const { prompt, error, label, sides, advice } = (await row.block.views())[row.block.rows.indexOf(row)];
  const facts = {
    Model: row.model,
    Conversation: row.conversation,
    Bucket: row.bucket,
    Time: row.time && momentOf(row.time),
    Duration: row.seconds != null && duration(row.seconds),
    Flags: row.flags.join(", "),
    Source: row.where !== placeOf(row) && row.where,
  };
  const side = ({ name, reply, fault, sent }) => [
    drawStep(name ? `As ${name} reads it` : "The model wrote", "", drawReply(reply), fault && h("p.notice", `Against its label: ${fault}.`)),
    !name && sent.length && drawStep("After callmend asked again, the client got", "", several(sent, drawCall)),
  ];
  return [
    drawHead(row.outcome, placeOf(row), facts),
    row.reason && drawLoss(row, advice),
    prompt && drawStep("The user asked", "", drawMessage({ role: "user", text: prompt })),
    sides.map(side),
    error && drawStep("The request failed", "", drawError(error)),
    label && drawStep("Its label expects", "", h("pre", clipped(label))),
  ];
}

/** Makes a table row's counts of salvageable and lost replies lead to those replies, and draws a model's shares. */
function linkCounts(line) {
  const cell = (column) => line.querySelector(`td[data-column="${column}"]`);
  const count = (column) => Number(cell(column)?.textContent.replaceAll(",", "") ?? 0);
  const [name, value] = [line.cells[0].dataset.column.toLowerCase(), line.cells[0].textContent];
  if (!count("Lost") && !count("Still lost") && !count("Tried a call")) return;
  const own = rows.some((row) => row[name] === value) ? { [name]: value } : {};
  if (name === "model" && !own.model && line.nextElementSibling) return; // only the last row stands for all models
  const link = (column, kind, filters) => {
    if (!count(column)) return;
    const href = `#?${new URLSearchParams({ ...own, ...filters })}`;
    fill(cell(column), h("a", { href, "data-kind": kind, onclick: () => $("#replies").scrollIntoView() }, cell(column).textContent));
  };
  link("Salvageable", "salvageable", { flag: "salvageable" });
  link("Still lost", "failed", { flag: "not-salvageable" });
  const shares = { native: count("Tried a call") - count("Lost"), salvageable: count("Salvageable"), failed: count("Still lost") };
  const part = ([kind, share]) => share > 0 && Object.assign(h("i", { "data-kind": kind }), { style: `flex: ${share}` });
  if (count("Tried a call")) line.cells[0].append(h("p.share", { "aria-hidden": true }, Object.entries(shares).map(part)));
}

const blocks = await Promise.all([...document.querySelectorAll("script.block")].map(blockOf));
const rows = blocks.flatMap((block) => block.rows.map((row) => Object.assign(row, { block })));
rows.forEach((row, at) => (row.id = String(at + 1)));
if (rows.length) {
  $("#replies").hidden = false;
  const browser = new Browser($(".browser"), {
    nouns: ["reply", "replies"],
    hasDates: rows.some((row) => row.time),
    filters: {
      outcome: (row) => row.outcome,
      model: (row) => row.model,
      conversation: (row) => row.conversation,
      reason: (row) => row.reason,
      bucket: (row) => row.bucket,
      rule: (row) => row.rules,
      flag: (row) => row.flags,
    },
    search: (words) => searchIn(blocks, words),
    summary: (row) => ({
      kind: row.outcome,
      title: row.tools ? h("code", row.tools) : row.start,
      time: row.time && momentOf(row.time).slice(0, -3),
      facts: [row.model, row.reason, placeOf(row)],
      seconds: row.seconds,
    }),
    draw: (id) => drawListed(rows[id - 1]),
  });
  browser.setRows(rows);
  if (location.hash) $("#replies").scrollIntoView();
  for (const line of document.querySelectorAll("tr")) linkCounts(line);
}
