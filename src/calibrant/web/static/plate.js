// The plate on the form of a curve: selecting its wells, painting them, and saving the map.
// The server writes the map file and reads it back, so the plate shows what the run will get.
"use strict";

const KINDS = {
  standard: ["S", "standard"],
  blank: ["B", "blank"],
  qc: ["Q", "QC"],
  unknown: ["U", "sample"],
  empty: ["–", "empty"],
};
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const upTo = (count) => [...Array(count).keys()];

class PlateEditor {
  kind = "standard";
  selected = new Set();
  // A selection is `base` and the rectangle from `anchor` to `cursor`. A heading's row or column is -1.
  base = [];
  anchor = [0, 0];
  cursor = [0, 0];
  dragging = false;
  undone = [];
  done = [];
  changed = false;
  newName = "";

  constructor(root) {
    this.root = root;
    this.known = root.dataset.plate;
    Object.assign(this, JSON.parse(this.known));
    this.plates = Object.keys(this.readings);
    this.plate = this.plates[0];
    this.places = upTo(this.rows).flatMap((row) => upTo(this.columns).map((column) => [row, column]));
    this.tool("alike").checked = this.areAlike();
    this.tool("unit").value = this.plates.flatMap((plate) => Object.values(this.maps[plate])).find((well) => well.unit)?.unit ?? "";
    this.build();
    this.listen();
    this.draw();
  }

  tool = (name) => one(`#plate-${name}`, this.root);
  areAlike = () => new Set(Object.values(this.maps).map((map) => JSON.stringify(Object.entries(map).sort()))).size === 1;
  cellAt = ([row, column]) => one("#wells", this.root).rows[row + 1].cells[column + 1];
  placeOf = (cell) => [cell.parentElement.rowIndex - 1, cell.cellIndex - 1];

  build() {
    const grid = one("#wells", this.root);
    const heading = (textContent, scope) => make("th", { textContent, scope });
    grid.classList.toggle("large", this.columns > 12);
    grid.createTHead().insertRow().append(heading("All", "col"), ...upTo(this.columns).map((at) => heading(at + 1, "col")));
    const body = grid.createTBody();
    for (const row of upTo(this.rows)) {
      const cells = upTo(this.columns).map((column) => make("td", { id: `well-${placeName([row, column])}` }));
      body.insertRow().append(heading(placeName([row, 0])[0], "row"), ...cells);
    }
    this.tool("plates").hidden = this.plates.length < 2;
    this.tool("tabs").append(...this.plates.map((plate) => make("button", {
      type: "button",
      textContent: plate,
      onclick: () => this.draw((this.plate = plate)),
    })));
  }

  listen() {
    const grid = one("#wells", this.root);
    const within = (type, selector, handle) => this.root.addEventListener(type, (event) => {
      const element = event.target.closest(selector);
      if (element) handle(element, event);
    });
    const actions = {
      undo: () => this.step(this.done, this.undone),
      redo: () => this.step(this.undone, this.done),
      clear: () => this.clear(this.selected),
      "clear-all": () => this.clear(this.places.map(placeName)),
      rest: () => this.select(this.unpainted()),
      restore: () => this.restore(),
    };
    for (const [name, action] of Object.entries(actions)) this.tool(name).onclick = action;
    one("#paint", this.root).onclick = () => this.paint();
    within("click", ".paints button", ({ dataset }) => this.drawTools((this.kind = dataset.kind)));
    within("pointerdown", "#wells :is(td, th)", (cell, event) => event.button === 0 && this.press(cell, event));
    within("pointerover", "#wells td", (cell) => (this.tool("well").textContent = cell.getAttribute("aria-label")));
    grid.onpointermove = (event) => this.drag(event);
    grid.onkeydown = (event) => this.key(event) !== false && event.preventDefault();
    within("input", ".fields *", () => this.drawTools());
    within("keydown", "input, select", (input, event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // It would start the run.
      if (input.closest(".fields")) this.paint();
      else input.blur();
    });
    within("change", "*", (control, event) => {
      event.stopPropagation(); // These are no settings of the form.
      if (control === this.tool("name") && control.value.trim()) this.save((this.newName = control.value));
      if (control === this.tool("alike") && control.checked) this.change({}, "This map is now on every plate.");
    });
  }

  // Selecting

  select(names) {
    this.selected = new Set(names);
    this.drawSelection();
    this.drawTools();
  }

  extend(to) {
    const spans = (axis, at) => {
      const ends = [this.anchor[axis], Math.max(to[axis], 0)];
      return ends[0] < 0 || (Math.min(...ends) <= at && at <= Math.max(...ends));
    };
    const inside = this.places.filter(([row, column]) => spans(0, row) && spans(1, column)).map(placeName);
    this.cursor = to.map((at) => Math.max(at, 0));
    this.select([...this.base, ...inside]);
  }

  toggle(place) {
    const name = placeName((this.anchor = this.cursor = place));
    this.base = [...this.selected].filter((each) => each !== name);
    this.select(this.selected.has(name) ? this.base : [...this.base, name]);
  }

  press(cell, event) {
    const place = this.placeOf(cell);
    const adds = event.ctrlKey || event.metaKey;
    event.preventDefault();
    this.dragging = !(adds && this.selected.has(cell.id.slice("well-".length)));
    if (!event.shiftKey) [this.anchor, this.base] = [place, adds ? [...this.selected] : []];
    if (this.dragging) this.extend(place);
    else this.toggle(place);
    this.cellAt(this.cursor).focus({ preventScroll: true });
  }

  drag({ buttons, clientX, clientY }) {
    this.dragging &&= buttons === 1;
    const cell = this.dragging && document.elementFromPoint(clientX, clientY)?.closest("#wells :is(td, th)");
    if (cell) this.extend(this.placeOf(cell));
  }

  // Return false for a key that has no meaning here.
  key({ key, shiftKey, ctrlKey, metaKey }) {
    const control = ctrlKey || metaKey;
    const letter = control && key.toLowerCase();
    if (key in ARROWS) {
      const limits = [this.rows - 1, this.columns - 1];
      this.cursor = this.cursor.map((at, axis) => Math.max(0, Math.min(at + ARROWS[key][axis], limits[axis])));
      if (!shiftKey && !control) [this.anchor, this.base] = [this.cursor, []];
      if (control && !shiftKey) this.drawSelection();
      else this.extend(this.cursor);
      this.cellAt(this.cursor).focus();
    } else if (key === " ") this.toggle(this.cursor);
    else if (key === "Enter") this.paint();
    else if (key === "Escape") this.select([]);
    else if (key === "Delete" || key === "Backspace") this.clear(this.selected);
    else if (letter === "a") this.select(this.places.map(placeName));
    else if (letter === "z" && !shiftKey) this.step(this.done, this.undone);
    else if (letter === "z" || letter === "y") this.step(this.undone, this.done);
    else return false;
  }

  unpainted = () => Object.keys(this.readings[this.plate]).filter((name) => !this.maps[this.plate][name]);

  // Painting

  // Return what painting would do, or the `problem` with it.
  foreseen() {
    const places = this.places.filter((place) => this.selected.has(placeName(place)));
    if (!places.length) return { problem: "Select the wells first." };
    const typed = all(".fields :is(input, select, textarea)", this.root);
    const tools = Object.fromEntries(typed.map((each) => [each.id.slice("plate-".length), each.type === "checkbox" ? each.checked : each.value]));
    const elsewhere = (plate, name) => !(this.selected.has(name) && (plate === this.plate || this.tool("alike").checked));
    const taken = this.plates.flatMap((plate) =>
      Object.entries(this.maps[plate]).filter(([name]) => elsewhere(plate, name)).map(([, well]) => well.name ?? ""));
    try {
      return painted(this.kind, places, tools, this.maps[this.plate], taken);
    } catch (error) {
      if (error instanceof Unpaintable) return { problem: error.message };
      throw error;
    }
  }

  paint() {
    const { wells, summary, problem } = this.foreseen();
    if (problem) this.report(problem, "note fail");
    else this.change(wells, `Painted: ${summary}`);
  }

  clear(names) {
    this.change(Object.fromEntries([...names].map((name) => [name, null])), "Cleared.");
  }

  restore() {
    const wells = Object.entries(this.maps[this.plate]).filter(([name]) => this.selected.has(name));
    this.change(Object.fromEntries(wells.map(([name, well]) => [name, { ...well, excluded: "" }])), "Put back.");
  }

  // A form that is on its way would bring back the map as it was.
  isLocked = () => this.root.closest("[aria-busy]");

  change(wells, text) {
    if (this.isLocked()) return;
    const map = Object.fromEntries(Object.entries({ ...this.maps[this.plate], ...wells }).filter(([, well]) => well));
    const plates = this.tool("alike").checked ? this.plates : [this.plate];
    const maps = { ...this.maps, ...Object.fromEntries(plates.map((plate) => [plate, map])) };
    if (JSON.stringify(maps) === JSON.stringify(this.maps)) return;
    this.done.push(this.maps);
    this.undone = [];
    this.maps = maps;
    this.draw();
    this.report(text);
    this.save();
  }

  step(from, to) {
    if (!from.length || this.isLocked()) return;
    to.push(this.maps);
    this.maps = from.pop();
    this.tool("alike").checked &&= this.areAlike();
    this.draw();
    this.save();
  }

  // Saving

  save() {
    this.changed = true;
    this.root.dataset.saving = "";
    saving ??= this.send().finally(() => {
      saving = null;
      delete this.root.dataset.saving;
    });
  }

  // Send one change after another, and say whether the last was saved.
  async send() {
    let page;
    while (this.changed) {
      const extra = [["painted:wells", JSON.stringify(this.maps)], ["painted:name", this.newName]];
      [this.changed, this.newName] = [false, ""];
      const request = postQuietly(one("#task"), extra);
      page = await request.page;
      if (!(page && one("#task", page))) {
        this.show(this.known);
        this.report(`The change was not saved. ${refusalOf(request)}`, "note fail");
        return false;
      }
      const { top } = this.root.getBoundingClientRect();
      for (const part of ["[data-field=levels]", "#account"]) replacePart(part, page);
      one("#plate-unfit")?.remove();
      scrollBy(0, this.root.getBoundingClientRect().top - top); // The plate must not move under the pointer.
      remember();
    }
    // A map that was shown without readings is gone once it is cleared.
    this.show(one("#plate", page)?.dataset.plate ?? JSON.stringify({ maps: this.maps }));
    this.tool("naming").hidden = one("#plate-naming", page)?.hidden ?? true;
    if (document.activeElement !== this.tool("name")) this.tool("name").value = one("#plate-name", page)?.value ?? "";
    return !one("#levels-error");
  }

  show(saved) {
    const { maps } = JSON.parse((this.known = saved));
    // A file that has one map for all plates no longer names them.
    this.maps = Object.fromEntries(this.plates.map((plate) => [plate, maps[plate] ?? maps[""] ?? {}]));
    this.drawWells();
  }

  // Drawing

  report(text, className = "") {
    Object.assign(this.tool("outcome"), { textContent: text, className });
  }

  draw() {
    for (const tab of this.tool("tabs").children) tab.setAttribute("aria-pressed", tab.textContent === this.plate);
    this.drawWells();
    this.drawSelection();
    this.drawTools();
  }

  // Where there is little room, the end of a name tells more than its start.
  shortened(name) {
    const room = this.columns > 12 ? 5 : 10;
    return name.length > room ? `…${name.slice(1 - room).trim()}` : name;
  }

  drawWells() {
    const [map, readings] = [this.maps[this.plate], this.readings[this.plate]];
    const size = (name) => parseFloat(readings[name]?.replace(",", ".")) || 0;
    const sizes = Object.keys(readings).map(size);
    const [least, most] = [Math.min(0, ...sizes), Math.max(...sizes)];
    for (const place of this.places) {
      const [name, cell] = [placeName(place), this.cellAt(place)];
      const { kind = "", name: sample = "", concentration, unit = "", dilution = 1, excluded } = map[name] ?? {};
      const level = concentration == null ? "" : String(rounded(concentration, 4));
      const facts = [
        KINDS[kind]?.[1] ?? "not painted",
        kind !== "standard" && kind !== "blank" && sample,
        level && `${level} ${unit}`.trim(),
        dilution !== 1 && `dilution ${dilution}`,
        excluded && `excluded (${excluded})`,
        readings[name] ? `reading ${readings[name]}` : "no reading",
      ];
      cell.title = `${name}: ${facts.filter(Boolean).join(", ")}`;
      cell.setAttribute("aria-label", cell.title);
      cell.dataset.kind = kind;
      cell.classList.toggle("excluded", Boolean(excluded));
      cell.style.setProperty("--size", `${(100 * (size(name) - least)) / (most - least) || 0}%`);
      cell.replaceChildren(
        make("i", { textContent: excluded ? "✕" : KINDS[kind]?.[0] ?? "" }),
        make("small", { textContent: dilution === 1 ? "" : `×${dilution}` }),
        make("b", { textContent: kind === "standard" ? level : this.shortened(sample) }),
        make("span", { textContent: /^-?\d*\.\d{5,}$/.test(readings[name]) ? rounded(size(name), 4) : readings[name] ?? "" }),
      );
    }
    const wells = Object.values(map);
    const tally = Object.entries(KINDS).map(([kind, [, noun]]) => `${noun} ${wells.filter((well) => well.kind === kind).length}`);
    const rest = this.unpainted().filter((name) => readings[name]).length;
    const remark = ` ${counted(rest, "well")} not painted: each is read as a sample, called by its place.`;
    this.tool("tally").textContent = `Wells: ${tally.join(", ")}.${rest ? remark : ""}`;
    this.tool("undo").disabled = !this.done.length;
    this.tool("redo").disabled = !this.undone.length;
  }

  drawSelection() {
    const current = this.cellAt(this.cursor);
    for (const place of this.places) {
      const cell = this.cellAt(place);
      cell.setAttribute("aria-selected", this.selected.has(placeName(place)));
      cell.tabIndex = cell === current ? 0 : -1;
    }
    this.tool("well").textContent = current.title;
  }

  drawTools() {
    for (const button of all(".paints button", this.root)) button.setAttribute("aria-pressed", button.dataset.kind === this.kind);
    for (const part of all("[data-for]", this.root)) part.hidden = !part.dataset.for.split(" ").includes(this.kind);
    const { summary, problem } = this.foreseen();
    this.report(summary ?? problem, "quiet");
  }
}

let plateEditor = null;

// A new form keeps the selection, the tools and what can be undone, if it shows the same plate.
function showPlate() {
  const root = one("#plate");
  if (root && root.dataset.plate === plateEditor?.known) {
    one("#plate-naming", plateEditor.root).replaceWith(one("#plate-naming", root));
    root.replaceWith(plateEditor.root);
  } else {
    plateEditor = root && new PlateEditor(root);
  }
}

document.addEventListener("formshown", showPlate);
addEventListener("beforeunload", (event) => saving && event.preventDefault());
showPlate();
