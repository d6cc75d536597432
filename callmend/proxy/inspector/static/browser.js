// A list with filters beside the view of one item. Only the rows in sight exist, so its length does not matter.

const ROW_HEIGHT = 58; // as in shared.css
const SPARE_ROWS = 4; // drawn above and below those in sight

/**
 * The address holds what is shown, as in #ID?q=words&model=name, so it survives a reload and Back.
 *
 * A row has an `id`, and may have a `time`. The page gives:
 *   nouns        such as ["turn", "turns"]
 *   filters      by name, a function from a row to its value or values
 *   search       async, from words to the set of ids that have them all
 *   summary      from a row to its `kind`, `title`, `time`, `facts` and `seconds`
 *   draw         async, from an id to its view
 *   labels       optional: longer words for some of the filters' values
 *   overview     optional: the `rows` and `nouns` to list while nothing is filtered. Such a row `holds` others' ids
 *   hasDates     optional: whether to offer a range of days
 *   fillsWindow  optional: whether the arrow keys move in the list even when it has no focus
 */
class Browser {
  rows = [];
  shown = []; // the rows that pass the filters
  found = null; // the ids that the search found, or null if there is no search
  chosen = null; // the id of the item in the view
  keepsChosen = false; // even if the filters leave it out
  isSearching = false;
  hasBegun = false;
  listHeight = 0;

  constructor(root, page) {
    this.root = root;
    this.page = page;
    const field = (type, name, label) => h("input", { type, name, dir: "auto", "aria-label": label, title: label });
    this.query = field("search", "q", "Search");
    this.query.placeholder = "Search, or press /";
    this.days = page.hasDates ? [field("date", "from", "From"), field("date", "to", "To")] : [];
    this.selects = Object.keys(page.filters).map((name) => h("select", { name, "aria-label": capital(name) }));
    this.fields = [this.query, ...this.selects, ...this.days];
    this.count = h("output.faint");
    this.track = h("div.track");
    this.list = h("div.list", { role: "listbox", tabindex: 0, "aria-label": capital(page.nouns[1]) }, this.track);
    this.view = h("div.view");
    const back = h("button.back", { onclick: () => this.close() }, "← Back to the list");
    this.detail = h("article.detail", { tabindex: -1 }, back, this.view);
    const days = this.days.length && h("div.days", this.days[0], h("span.faint", "to"), this.days[1]);
    const form = h("search.filters", h("div.query", this.query, this.count), this.selects, days);
    fill(root, h("div.side", form, this.list), this.detail);

    this.search = debounced((isLatest) => this.runSearch(isLatest));
    form.oninput = (event) => this.changeFilter(event.target);
    this.list.onscroll = () => this.paint();
    new ResizeObserver(() => this.resize()).observe(this.list);
    addEventListener("keydown", (event) => this.press(event));
    addEventListener("hashchange", () => this.follow());
  }

  static address() {
    const [id, ...filters] = location.hash.slice(1).split("?");
    return { id: new URLSearchParams(`id=${id}`).get("id"), filters: new URLSearchParams(filters.join("?")) };
  }

  /** Makes the link to an item, or to the list, with the filters as they are. */
  link(id) {
    const filled = this.fields.filter((field) => field.value);
    const filters = new URLSearchParams(filled.map((field) => [field.name, field.value]));
    return `#${encodeURIComponent(id)}${filters.size ? `?${filters}` : ""}`;
  }

  /** Puts an item and the filters into the address. */
  go(id, replaces) {
    const link = this.link(id);
    if (link === (location.hash || "#")) return;
    if (replaces) history.replaceState(null, "", link);
    else history.pushState(null, "", link);
  }

  setRows(rows) {
    this.rows = rows;
    for (const select of this.selects) this.offer(select);
    if (this.found) this.search();
    if (!this.hasBegun) {
      this.hasBegun = true;
      this.follow();
      return;
    }
    this.filter();
    if (!this.chosen && !this.isSearching) this.chooseFirst();
  }

  /** Shows what the address names. A narrow window shows either the list or the view. */
  follow() {
    const { id, filters } = Browser.address();
    const isNewSearch = this.query.value !== (filters.get("q") ?? "");
    for (const field of [this.query, ...this.days]) field.value = filters.get(field.name) ?? "";
    for (const select of this.selects) this.offer(select, filters.get(select.name) ?? "");
    this.root.classList.toggle("open", Boolean(id));
    if (id && id !== this.chosen) this.choose(id);
    this.keepsChosen = Boolean(id); // a link may lead to an item that the filters leave out
    this.applyFilters(isNewSearch);
    if (!this.list.offsetParent) this.detail.focus({ preventScroll: true });
  }

  changeFilter(field) {
    const isSearch = field === this.query;
    const isTypingOn = isSearch && field.value && Browser.address().filters.has("q");
    this.go(Browser.address().id, isTypingOn);
    this.list.scrollTop = 0;
    this.keepsChosen = false;
    this.applyFilters(isSearch);
  }

  applyFilters(isNewSearch) {
    if (isNewSearch) {
      this.isSearching = this.list.ariaBusy = true;
      this.search();
    }
    this.filter();
    if (!this.isSearching) this.matchViewToList();
  }

  async runSearch(isLatest) {
    const words = this.query.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = words.length ? await this.page.search(words) : null;
    if (!isLatest()) return;
    const isUsersSearch = this.isSearching; // and not the same one again, for new rows
    this.found = found;
    this.isSearching = this.list.ariaBusy = false;
    this.filter();
    if (isUsersSearch || !this.chosen) this.matchViewToList();
  }

  /** Once the filters have changed, brings the open row into sight, or opens the first if it is no longer listed. */
  matchViewToList() {
    if (this.keepsChosen || this.chosenPosition() >= 0) {
      this.reveal();
      return;
    }
    this.go("", true);
    this.root.classList.remove("open");
    this.chooseFirst();
  }

  /** Gives a menu the values that the rows have. They are made anew only when they change, as that closes it. */
  offer(select, kept = select.value) {
    const inRows = this.rows.flatMap(this.page.filters[select.name]);
    const values = [...new Set([kept, ...inRows])].filter(Boolean).sort();
    select.hidden = !values.length;
    if (select.dataset.values !== values.join()) {
      const labels = new Map(Object.entries(this.page.labels ?? {}));
      const options = values.map((value) => h("option", { value }, labels.get(value) ?? value));
      fill(select, h("option", { value: "" }, `Any ${select.name}`), options);
    }
    select.dataset.values = values.join();
    if (select.value !== kept) select.value = kept;
  }

  /** Lists the tests that a row must pass. */
  tests() {
    const tests = [];
    for (const { name, value } of this.selects) {
      if (value) tests.push((row) => [this.page.filters[name](row)].flat().includes(value));
    }
    const [from, to] = this.days.map((day) => day.value);
    if (from) tests.push((row) => row.time && row.time >= new Date(`${from}T00:00`) / 1000);
    if (to) tests.push((row) => row.time && row.time <= new Date(`${to}T23:59:59.999`) / 1000);
    if (this.found) tests.push((row) => this.found.has(row.id));
    return tests;
  }

  filter() {
    const tests = this.tests();
    const top = Math.floor(this.list.scrollTop / ROW_HEIGHT);
    const topRow = this.list.scrollTop ? this.shown[top] : null;
    const overview = tests.length ? null : this.page.overview?.();
    const { rows, nouns } = overview ?? { rows: this.rows, nouns: this.page.nouns };
    this.shown = rows.filter((row) => tests.every((test) => test(row)));
    this.track.style.height = `${this.shown.length * ROW_HEIGHT}px`;
    const newTop = topRow ? this.shown.findIndex((row) => row.id === topRow.id) : -1;
    if (newTop >= 0) this.list.scrollTop += (newTop - top) * ROW_HEIGHT; // new rows must not move those in sight
    const all = counted(rows.length, ...nouns);
    this.count.value = tests.length ? `${number(this.shown.length)} of ${all}` : all;
    this.paint();
  }

  /** A hidden list cannot scroll, so the open row is brought into sight when the list appears. */
  resize() {
    const wasHidden = !this.listHeight;
    this.listHeight = this.list.clientHeight;
    if (wasHidden) this.reveal();
    else this.paint();
  }

  /** Draws the rows in sight. One that stays in sight keeps its element, or a click on it could be lost. */
  paint() {
    const first = Math.max(0, Math.floor(this.list.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const rows = this.shown.slice(first, first + Math.ceil(this.list.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    const drawn = new Map([...this.track.children].map((element) => [element.row, element]));
    for (const [row, element] of drawn) {
      if (!rows.includes(row)) element.remove();
    }
    this.list.removeAttribute("aria-activedescendant");
    rows.forEach((row, at) => {
      const element = drawn.get(row) ?? this.drawRow(row);
      if (!element.isConnected) this.track.insertBefore(element, this.track.children[at] ?? null);
      element.style.top = `${(first + at) * ROW_HEIGHT}px`;
      element.ariaSelected = this.isChosen(row);
      element.ariaPosInSet = first + at + 1;
      element.ariaSetSize = this.shown.length;
      if (this.isChosen(row)) this.list.setAttribute("aria-activedescendant", element.id);
    });
    if (!rows.length) fill(this.track, h("p.nothing.faint", "Nothing matches."));
  }

  drawRow(row) {
    const { kind, title, time, facts, seconds } = this.page.summary(row);
    const separated = facts.filter(Boolean).map((fact, at) => [at && " · ", h("bdi", fact)]);
    const element = h(
      "div.row",
      { role: "option", id: `row-${row.id}`, onclick: () => this.open(row.id) },
      h("p", badge(kind), h("span.title", { dir: "auto" }, title), h("span.faint", time)),
      h("p.faint", h("span.title", separated), seconds != null && h("span", duration(seconds))),
    );
    element.row = row;
    return element;
  }

  isChosen(row) {
    return row.id === this.chosen || Boolean(row.holds?.includes(this.chosen));
  }

  chosenPosition() {
    return this.shown.findIndex((row) => this.isChosen(row));
  }

  /** Scrolls the list as little as it takes to show the open row. */
  reveal() {
    const top = this.chosenPosition() * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.list;
    if (top >= 0) this.list.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
    this.paint();
  }

  /** Shows an item in the view, and leaves the address as it is. */
  async choose(id) {
    this.chosen = id;
    this.reveal();
    const view = await this.page.draw(id).catch((error) => h("p.nothing.faint", error.message));
    if (id !== this.chosen) return;
    fill(this.view, view);
    this.detail.scrollTop = 0;
    this.view.querySelector("[data-in-sight]")?.scrollIntoView({ block: "center" });
  }

  chooseFirst() {
    if (this.shown.length) {
      this.choose(this.shown[0].id);
      return;
    }
    this.chosen = null;
    fill(this.view);
  }

  open(id) {
    this.go(id);
    this.follow();
  }

  close() {
    this.open("");
    this.list.focus();
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || !this.root.offsetParent) return;
    const { key, target } = event;
    const isTyping = target.matches("input, select, textarea");
    const isInList = target === this.list || (target === document.body && this.page.fillsWindow);
    const screen = Math.floor(this.list.clientHeight / ROW_HEIGHT);
    const letters = { j: 1, k: -1 };
    const arrows = { ArrowDown: 1, ArrowUp: -1, PageDown: screen, PageUp: -screen, End: Infinity, Home: -Infinity };
    const step = (!isTyping && letters[key]) || (isInList && arrows[key]);
    if (key === "Escape" && !target.matches("textarea")) this.close();
    else if (key === "/" && !isTyping) this.query.focus();
    else if (target === this.query && (key === "Enter" || key === "ArrowDown")) this.move(-Infinity);
    else if (key === "Enter" && isInList && this.chosen) {
      this.open(this.chosen);
      this.detail.focus();
    } else if (step) this.move(step);
    else return;
    event.preventDefault();
  }

  move(step) {
    const position = Math.max(0, Math.min(this.chosenPosition() + step, this.shown.length - 1));
    const row = this.shown[position];
    this.list.focus();
    if (!row) return;
    this.go(row.id, true);
    this.choose(row.id);
  }
}
