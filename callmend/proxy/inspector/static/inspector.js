// The live page. It asks for news while it is in sight.

const BASE = new URL("..", location).href.slice(0, -1);
const GONE = "This turn is gone. callmend keeps only its latest turns, and none from before a restart.";
const NO_NEWS = { seen: 0, running: [], marks: {} };
const TOTALS = {
  turns: { nouns: ["turn", "turns"], href: "#" },
  recovered: { nouns: ["call recovered", "calls recovered"], href: "#?outcome=recovered" },
  repaired: { nouns: ["call repaired", "calls repaired"], href: "#?outcome=repaired" },
  failed: { nouns: ["call failed", "calls failed"], href: "#?outcome=failed" },
  second_chances: { nouns: ["second chance", "second chances"], href: "#?mark=asked+again" },
  errors: { nouns: ["error", "errors"], href: "#?outcome=error" },
};

// A token that works is kept for other tabs. Not in a cookie, which the browser would send to every port of this host.
let token = new URLSearchParams(location.search).get("token") ?? localStorage.token ?? "";
history.replaceState(null, "", location.pathname + location.hash);

/** Sends a request to the inspector's routes: a POST if it has a body. An error carries the response's `status`. */
async function ask(route, body) {
  const options = { headers: { authorization: `Bearer ${encodeURIComponent(token)}` } };
  if (body) Object.assign(options, { method: "POST", body: JSON.stringify(body) });
  const response = await fetch(route, options);
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  const error = new Error(answer?.error?.message ?? response.statusText);
  throw Object.assign(error, { status: response.status });
}

const get = async (route) => (await ask(route)).json();

let news = NO_NEWS;
let newsText = ""; // as it came, to tell whether the next differs
let ended = []; // the turns that are over, oldest first
let conversations = [];
let visitedId = null; // the turn to come back to in its conversation
let tab = "turns";
let isLocked = false;
let isPressed = false; // a redraw between a press and its release would lose the click

const turnOf = (id) => browser.rows.find((turn) => turn.id === id);
const conversationNamed = (id) => conversations.find((conversation) => conversation.id === id);

function timeOf(time) {
  const isToday = dayOf(time) === dayOf(Date.now() / 1000);
  return isToday ? clockOf(time) : momentOf(time).slice(5, -3);
}

const browser = new Browser($("#turns"), {
  nouns: ["turn", "turns"],
  fillsWindow: true,
  filters: {
    outcome: (turn) => [turn.outcome, ...Object.keys(turn.counts).filter((word) => turn.counts[word])],
    mark: (turn) => turn.marks,
    model: (turn) => turn.model,
  },
  labels: { failed: "failed: a call did not run" },
  overview: () => ({ rows: conversations, nouns: ["conversation", "conversations"] }),
  search: searchTurns,
  summary: (row) => (row.turns ? conversationSummary(row) : turnSummary(row)),
  draw: drawChosen,
});

async function searchTurns(words) {
  const query = new URLSearchParams({ q: words.join(" ") });
  return new Set(await get(`search?${query}`).catch(() => []));
}

function turnSummary(turn) {
  const hasGoodCalls = turn.calls.length && turn.outcome !== "failed";
  const names = turn.calls.map((call) => call.name).join(", ");
  const reason = statusOf(turn).split(", because ").pop();
  const marks = turn.marks.filter((mark) => ["cache lost", "asked again", "repeated call", "compacted"].includes(mark));
  return {
    kind: turn.outcome,
    title: hasGoodCalls ? h("code", names) : capital(reason),
    time: timeOf(turn.time),
    facts: [turn.name, ...marks, turn.model, turn.task],
    seconds: turn.seconds,
  };
}

function conversationSummary(conversation) {
  const { turns, steps } = conversation;
  const last = latestStepOf(conversation);
  const failedCalls = sum(turns, (turn) => turn.counts.failed);
  const lostCaches = turns.filter((turn) => turn.cache_loss).length;
  const facts = [
    counted(steps.length, "turn"),
    failedCalls && `${failedCalls} failed`,
    lostCaches && counted(lostCaches, "cache lost", "caches lost"),
    last.model,
    last.client.split(/[ /]/)[0],
  ];
  const seconds = sum(turns, (turn) => turn.seconds);
  return { kind: last.outcome, title: titleOf(conversation), time: timeOf(last.time), facts, seconds };
}

async function drawChosen(id) {
  const conversation = conversationNamed(id);
  if (conversation) return drawConversation(conversation, visitedId);
  const turn = turnOf(id);
  if (!turn) return h("p.nothing.gone", GONE);
  visitedId = id;
  if (turn.is_running) return drawRunningTurn(turn);
  return drawTurn(turn, await get(`turns/${encodeURIComponent(id)}`));
}

/** Brings the list and the open view up to date. */
function show() {
  const turns = [...ended, ...news.running];
  conversations = conversationsOf(turns);
  showTab(); // first, as a hidden list cannot scroll to the turn that a link names
  browser.setRows(turns.sort((a, b) => b.time - a.time));
  updateView();
}

/** Updates what is open. The view never moves to another conversation by itself. */
function updateView() {
  const view = browser.view.firstChild;
  if (!view || !browser.chosen) return;
  const conversation = conversationNamed(browser.chosen);
  const turn = turnOf(browser.chosen);
  const exists = Boolean(conversation ?? turn);
  const isStillLive = conversation || turn?.is_running;
  if (view.update && isStillLive) view.update(conversation ?? turn);
  else if (!exists && !Browser.address().id) browser.chooseFirst();
  else if (view.update || view.matches(".gone") === exists) browser.choose(browser.chosen);
}

function showTab(name = tab) {
  tab = name;
  const isEmpty = !conversations.length && !Browser.address().id;
  let shown = tab;
  if (isLocked) shown = "locked";
  else if (tab === "turns" && isEmpty) shown = "connect";
  for (const section of $("main").children) section.hidden = section.id !== shown;
  for (const button of $("nav").children) button.ariaCurrent = button.name === tab;
  $("#waiting").hidden = conversations.length > 0;
}

function drawModels({ findings, upstream }) {
  const turnsByModel = Map.groupBy(ended, (turn) => turn.model);
  const findingsByModel = new Map(Object.entries(findings)); // under "" are those about the engine
  const drawModel = (model) => {
    const turns = turnsByModel.get(model) ?? [];
    const sentences = [...(findingsByModel.get(model) ?? [])];
    const habit = turns.length && habitOf(turns.at(-1));
    if (habit) sentences.push(`Its calls come ${habit}.`);
    return drawModelCard(model, sentences, turns);
  };
  const models = [...new Set([...turnsByModel.keys(), ...findingsByModel.keys()])].filter(Boolean).sort();
  fill($("#cards"), drawModelCard(upstream, findingsByModel.get("") ?? [], []), several(models, drawModel));
}

function drawModelCard(title, sentences, turns) {
  const byOutcome = [...Map.groupBy(turns, (turn) => turn.outcome)];
  const drawCount = ([outcome, own]) => h("span.badge", { "data-kind": outcome }, `${number(own.length)} ${outcome}`);
  const items = sentences.map((sentence) => h("li", sentence));
  return h(
    "div.card.stack",
    h("h3", title),
    byOutcome.length && h("p.chips", byOutcome.map(drawCount)),
    items.length ? h("ul", items) : h("p.faint", "Nothing to note so far."),
  );
}

function drawTotals({ totals }) {
  const drawTotal = ([name, { nouns, href }]) => {
    const count = totals[name] ?? 0;
    const noun = count === 1 ? nouns[0] : nouns[1];
    return h("a", { href, "data-total": count ? name : null }, h("b", number(count)), ` ${noun}`);
  };
  fill($("#totals"), Object.entries(TOTALS).map(drawTotal));
}

async function refresh() {
  const text = await (await ask(`turns?seen=${news.seen}`)).text();
  localStorage.token = token;
  isLocked = false;
  if (isPressed || text === newsText) return;
  const latest = JSON.parse(text);
  const stateOf = ({ totals, findings, seen }) => JSON.stringify([totals, findings, seen]);
  const isStateNew = stateOf(latest) !== stateOf(news);
  news = latest;
  newsText = text;
  ended = [...ended.slice(ended.length - news.keep), ...news.turns];
  show();
  if (!isStateNew) return;
  drawTotals(news);
  drawModels(news);
}

/** Asks for the token. One lasts as long as its proxy, so if it stops working, the turns are gone too. */
function lock() {
  $("#wrong").hidden = !token;
  isLocked = true;
  ended = [];
  news = NO_NEWS;
  newsText = "";
  fill($("#totals"));
  fill($("#cards"));
  show();
  $("#locked input").focus();
}

function unlock(newToken) {
  if (!isLocked) return;
  isLocked = false;
  token = newToken;
  watch();
}

function showStatus(words, isLive = false) {
  fill($("#status"), words).className = isLive ? "live" : "";
}

/** Polls for news, one request at a time, or turns would be listed twice. */
async function watch() {
  try {
    if (!document.hidden) await refresh();
    showStatus(news.observes ? "Observing" : "Live", true);
  } catch (error) {
    if (error.status === 401) {
      showStatus("Locked");
      lock();
      if (localStorage.token && localStorage.token !== token) unlock(localStorage.token);
      return;
    }
    showStatus(error.status ? error.message : "callmend does not answer");
    if (error.status < 500) return; // asking on would only fill callmend's log
    forgetRunningTurns();
  }
  setTimeout(watch, news.running.length ? 500 : 1000);
}

function forgetRunningTurns() {
  if (!news.running.length) return;
  news = { ...news, running: [] };
  newsText = "";
  show();
}

for (const type of ["pointerdown", "pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(type, () => (isPressed = type === "pointerdown"));
}
$("#locked").onsubmit = (event) => {
  event.preventDefault();
  const linkOrToken = $("#locked input").value.trim();
  unlock(linkOrToken.replace(/.*token=|#.*/g, ""));
  $("#locked").reset();
};
addEventListener("storage", () => unlock(localStorage.token ?? "")); // another tab has opened the new link
$("nav").onclick = ({ target }) => target.name && showTab(target.name);
addEventListener("hashchange", () => showTab("turns"));
for (const pre of document.querySelectorAll("#connect pre")) {
  fill(pre, pre.textContent.replace(/\bBASE\b/, BASE));
  pre.after(copyButton("Copy", () => pre.textContent));
}
watch();
