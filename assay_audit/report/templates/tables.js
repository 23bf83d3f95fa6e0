"use strict";
// Sorting and filtering. Without this script the tables are complete, in their first order.
const collator = new Intl.Collator("en", { numeric: true });
const FEWEST_ROWS_TO_FILTER = 6;

function numberIn(text) {
  return parseFloat(text.replace(/^[<>]/, "").replace(/,(?=\d{3})/g, "").replace(/^([+-]?)inf$/, "$1Infinity"));
}

// Numbers come before words and empty cells in both directions.
function compare(a, b, direction) {
  const [aIsWord, bIsWord] = [a, b].map((cell) => Number.isNaN(cell.number));
  if (aIsWord !== bIsWord) return aIsWord ? 1 : -1;
  return direction * (a.number - b.number || collator.compare(a.text, b.text));
}

function sortBy(heading, body) {
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const cells = Array.from(body.rows, (row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, number: numberIn(text) };
  });
  body.append(...cells.sort((a, b) => compare(a, b, direction)).map((cell) => cell.row));
}

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

// The rows past those on the page are kept as data, and join it while a filter finds them.
function addFilter(box, body, titles) {
  const further = JSON.parse(box.querySelector("script")?.textContent ?? "[]");
  const own = Array.from(body.rows, (row) => ({ row, cells: Array.from(row.cells, (cell) => cell.textContent) }));
  const label = box.dataset.label;
  const input = element("input", { type: "search", placeholder: "Filter rows", ariaLabel: `Filter: ${label}` });
  const select = element("select", { ariaLabel: `Column to filter: ${label}` });
  select.append(new Option("in any column", ""), ...titles.map((title, at) => new Option(`in ${title}`, at)));
  const status = element("output");
  const filters = new Map();

  // In a column, a number has to be the whole cell: subject 1 is not subject 10.
  const holds = (cells) => Array.from(filters).every(([column, words]) => {
    const text = (column === "" ? cells.join(" ") : cells[column]).toLowerCase();
    return words.every((word) => (column !== "" && text !== "" && isFinite(text) ? Number(word) === Number(text) : text.includes(word)));
  });

  function update() {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) filters.set(select.value, words);
    else filters.delete(select.value);
    for (const row of body.querySelectorAll(".found")) row.remove();
    for (const { row, cells } of own) row.hidden = !holds(cells);
    const found = filters.size ? further.filter(holds) : [];
    for (const cells of found.slice(0, own.length)) {
      const row = element("tr", { className: "found" });
      row.append(...cells.map((textContent, at) => element("td", { textContent, className: own[0].row.cells[at].className })));
      body.append(row);
    }
    const matches = own.filter(({ row }) => !row.hidden).length + found.length;
    const columns = Array.from(filters).filter(([column]) => column !== "").map(([column, words]) => `${titles[column]}: ${words.join(" ")}`);
    const cut = found.length > own.length ? [`${found.length - own.length} of them not shown`] : [];
    status.textContent = filters.size ? [`${matches} of ${own.length + further.length} rows`, ...columns, ...cut].join("; ") : "";
    box.querySelector(".scroll").dispatchEvent(new Event("scroll"));
  }

  input.addEventListener("input", update);
  select.addEventListener("change", () => {
    input.value = (filters.get(select.value) ?? []).join(" ");
  });
  const bar = element("p", { className: "filter" });
  bar.append(input, select, status);
  box.prepend(bar);
}

function sayWhatIsOutOfView(view) {
  const note = element("p", { className: "beyond" });
  function update() {
    const sides = [
      [view.scrollTop, "rows above"],
      [view.scrollHeight - view.clientHeight - view.scrollTop, "rows below"],
      [view.scrollLeft, "columns to the left"],
      [view.scrollWidth - view.clientWidth - view.scrollLeft, "columns to the right"],
    ].filter(([pixels]) => pixels > 2);
    note.textContent = sides.length ? `Scroll for more ${sides.map(([, words]) => words).join(" and ")}.` : "";
  }
  view.addEventListener("scroll", update);
  view.addEventListener("contentvisibilityautostatechange", update);
  new ResizeObserver(update).observe(view);
  view.after(note);
}

for (const box of document.querySelectorAll(".table")) {
  const body = box.querySelector("tbody");
  const titles = Array.from(box.querySelectorAll("th"), (heading) => heading.textContent);
  sayWhatIsOutOfView(box.querySelector(".scroll"));
  if (body.rows.length < 2) continue;
  for (const heading of box.querySelectorAll("th")) {
    // Chromium leaves a real button blank where it repeats a heading on a printed page.
    const button = element("span", {
      role: "button",
      tabIndex: 0,
      textContent: heading.textContent,
    });
    button.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      button.click();
    });
    button.addEventListener("click", () => sortBy(heading, body));
    heading.replaceChildren(button);
  }
  if (body.rows.length >= FEWEST_ROWS_TO_FILTER) addFilter(box, body, titles);
}
