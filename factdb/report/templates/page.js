"use strict";

// A page's choices live in its address, so that Back keeps them and a link shares them.
const choices = () => new URLSearchParams(location.hash.slice(1));
const chosen = (name) => choices().get(name) ?? "";
const listed = (name) => chosen(name).split(" ").filter(Boolean);
const byId = (id) => document.getElementById(id);
// Each view makes one part of the page show the choices.
const views = [];

function show() {
  for (const view of views) view();
}

function choose(name, value) {
  const all = choices();
  if (value) all.set(name, value);
  else all.delete(name);
  history.replaceState(history.state, "", `#${all}`);
  show();
}

function control(id) {
  const element = byId(id);
  const isBox = element.type === "checkbox";
  element.addEventListener("input", () => choose(id, isBox ? element.checked && "yes" : element.value));
  views.push(() => (element[isBox ? "checked" : "value"] = chosen(id)));
}

function showColumns(table, isShown) {
  const shown = [...table.tHead.rows[0].cells].map((head) => isShown(head.dataset.name));
  for (const row of table.rows) {
    for (const [index, cell] of [...row.cells].entries()) cell.hidden = !shown[index];
  }
}

function showMatches(items, noun, textOf, passes) {
  const words = chosen("search").toLowerCase().split(/\s+/);
  for (const item of items) {
    const text = textOf(item).toLowerCase();
    item.hidden = !(words.every((word) => text.includes(word)) && passes(item));
  }
  byId("count").value = `${items.filter((item) => !item.hidden).length} of ${items.length} ${noun}`;
}

const has = (item, name) => !chosen(name) || chosen(name) === item.dataset[name];

function filterMachines(table, passes = () => true) {
  ["search", "vendor", "only"].forEach(control);
  const rows = [...table.tBodies[0].rows];
  const isWanted = (row) => has(row, "vendor") && row.dataset.tags.includes(chosen("only")) && passes(row);
  views.push(() => showMatches(rows, "machines", (row) => row.dataset.words, isWanted));
}

function sortRows(table, rows, head, descending) {
  const text = new Intl.Collator("en", { numeric: true }).compare;
  const order = head.classList.contains("number") ? (a, b) => a - b || text(a, b) : text;
  const key = (row) => row.cells[head.cellIndex].dataset.key;
  const known = rows.filter(key).sort((a, b) => (descending ? -1 : 1) * order(key(a), key(b)));
  // An unknown is neither small nor large, so it goes last either way.
  table.tBodies[0].append(...known, ...rows.filter((row) => !key(row)));
}

function sortable(table) {
  const heads = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies[0].rows];
  for (const head of heads) {
    const button = document.createElement("button");
    button.append(...head.childNodes);
    button.addEventListener("click", () => {
      const descending = head.ariaSort ? head.ariaSort === "ascending" : head.classList.contains("number");
      choose("sort", `${head.dataset.name} ${descending ? "descending" : "ascending"}`);
    });
    head.append(button);
  }
  let sorted = "";
  views.push(() => {
    if (sorted === chosen("sort")) return;
    sorted = chosen("sort");
    const [name, way] = listed("sort");
    for (const head of heads) head.ariaSort = head.dataset.name === name ? way : null;
    sortRows(table, rows, heads.find((head) => head.ariaSort) ?? heads[0], way === "descending");
  });
}

function chooseColumns(table) {
  const boxes = [...byId("columns").querySelectorAll("input")];
  const usual = boxes.filter((box) => box.defaultChecked).map((box) => box.value);
  const ticked = () => boxes.filter((box) => box.checked).map((box) => box.value);
  byId("columns").addEventListener("input", () => choose("columns", ticked().join(" ") || "none"));
  views.push(() => {
    const wanted = chosen("columns") ? listed("columns") : usual;
    for (const box of boxes) box.checked = wanted.includes(box.value);
    showColumns(table, (name) => wanted.includes(name) || !boxes.some((box) => box.value === name));
  });
}

function pickMachines(table) {
  for (const row of table.tBodies[0].rows) {
    const name = row.cells[0].dataset.key;
    const box = Object.assign(document.createElement("input"), { type: "checkbox", value: name });
    box.ariaLabel = `Put ${name} side by side`;
    box.addEventListener("input", () => {
      const others = listed("machines").filter((each) => each !== name);
      choose("machines", (box.checked ? [...others, name] : others).join(" "));
    });
    row.cells[0].prepend(box);
  }
  views.push(() => {
    const picked = listed("machines");
    for (const box of table.querySelectorAll("input")) box.checked = picked.includes(box.value);
    byId("picked").textContent = picked.length ? `See the ${picked.length} ticked side by side` : "";
  });
}

function catalogue(table) {
  filterMachines(table);
  sortable(table);
  chooseColumns(table);
  pickMachines(table);
}

function coverage(table) {
  ["term", "state"].forEach(control);
  // With one term there is room for each reason, which a phone could not show as a tooltip.
  views.push(() => {
    const term = byId("term").value;
    showColumns(table, (name) => !term || name === term || name === "machine");
    table.classList.toggle("one-term", Boolean(term));
  });
  filterMachines(table, (row) => {
    const states = listed("state");
    return !states.length || [...row.cells].some((cell) => !cell.hidden && states.includes(cell.dataset.state));
  });
  sortable(table);
}

function sideBySide(table) {
  const rows = [...table.rows].map((row) => ({ row, cells: [...row.cells] }));
  const names = rows[0].cells.map((head) => head.dataset.name);
  const picked = () => [...new Set(listed("machines"))].filter((name) => names.includes(name));
  for (const head of rows[0].cells.slice(1)) {
    const button = Object.assign(document.createElement("button"), { textContent: "\u00d7" });
    button.ariaLabel = `Remove ${head.dataset.name}`;
    button.addEventListener("click", () => {
      choose("machines", picked().filter((name) => name !== head.dataset.name).join(" "));
      byId("machine").focus();
    });
    head.append(button);
  }
  control("differing");
  const add = () => choose("machines", [...new Set([...picked(), byId("machine").value])].join(" ").trim());
  byId("add").addEventListener("click", add);
  byId("machine").addEventListener("keydown", (event) => event.key === "Enter" && add());
  views.push(() => {
    const places = picked().map((name) => names.indexOf(name));
    table.hidden = !places.length;
    for (const [index, { row, cells }] of rows.entries()) {
      const shown = places.map((place) => cells[place]);
      const isSame = new Set(shown.map((cell) => cell.textContent)).size === 1;
      const isEmpty = shown.every((cell) => cell.classList.contains("missing-fact"));
      row.replaceChildren(cells[0], ...shown);
      row.hidden = index > 0 && (isEmpty || (isSame && shown.length > 1 && Boolean(chosen("differing"))));
    }
  });
}

function sources(list) {
  ["search", "kind", "state"].forEach(control);
  const items = [...list.children];
  const textOf = (item) => `${item.querySelector("b").textContent} ${item.dataset.words}`;
  views.push(() => showMatches(items, "sources", textOf, (item) => has(item, "kind") && has(item, "state")));
}

function carryPicks(link) {
  views.push(() => (link.hash = chosen("machines") && new URLSearchParams({ machines: chosen("machines") })));
}

// The browser restores the page's place on Back, but not that of a table which scrolls within it.
function keepPlace(box) {
  box.scrollTo(...(history.state ?? [0, 0]));
  box.addEventListener("click", () => history.replaceState([box.scrollLeft, box.scrollTop], ""));
}

function openNamedFact() {
  const id = location.hash.slice(1);
  const fact = [...document.querySelectorAll(".fact")].find((each) => encodeURI(each.id) === id);
  if (fact) {
    fact.open = true;
    fact.scrollIntoView();
  }
}

for (const controls of document.querySelectorAll(".filters, .controls")) controls.hidden = false;
document.querySelectorAll(".catalogue").forEach(catalogue);
document.querySelectorAll(".matrix").forEach(coverage);
document.querySelectorAll("#sides").forEach(sideBySide);
document.querySelectorAll("#sources").forEach(sources);
document.querySelectorAll('a[href="index.html"], a[href="side-by-side.html"]').forEach(carryPicks);
views.push(openNamedFact);
addEventListener("hashchange", show);
show();
document.querySelectorAll(".tall").forEach(keepPlace);
