// Sorting, filtering and paging for each table.
for (const section of document.querySelectorAll("section")) {
  const body = section.querySelector("tbody");
  const [search, flaggedOnly] = section.querySelectorAll("input");
  const more = section.querySelector(".more");
  const original = [...body.rows];
  let rows = original;
  let limit = PAGE;

  function show() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    let matches = 0;
    for (const row of rows) {
      const fits =
        (!flaggedOnly.checked || row.className) &&
        words.every((word) => row.textContent.toLowerCase().includes(word));
      if (fits) matches += 1;
      row.hidden = !fits || matches > limit;
    }
    more.hidden = matches <= limit;
    section.querySelector("output").value = `${Math.min(matches, limit)} of ${rows.length} rows`;
  }

  // Each click goes on to ascending, descending, or the model's own order.
  function sortBy(heading) {
    const next = { null: "ascending", ascending: "descending" }[heading.getAttribute("aria-sort")];
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    rows = original;
    if (next) {
      heading.setAttribute("aria-sort", next);
      const sign = next === "ascending" ? 1 : -1;
      const numeric = heading.classList.contains("n");
      const names = new Intl.Collator("en", { numeric: true });
      const key = (row) => {
        const text = row.cells[heading.cellIndex].textContent.trim();
        return numeric ? parseFloat(text.replace("inf", "Infinity")) : text;
      };
      const order = ([a], [b]) =>
        numeric ? isNaN(a) - isNaN(b) || sign * (a - b) : sign * names.compare(a, b);
      rows = original.map((row) => [key(row), row]).sort(order).map(([, row]) => row);
    }
    const sorted = document.createDocumentFragment();
    for (const row of rows) sorted.append(row);
    body.append(sorted);
    show();
  }

  for (const button of section.querySelectorAll("th button")) {
    button.onclick = () => sortBy(button.parentNode);
  }
  search.oninput = flaggedOnly.onchange = show;
  more.onclick = () => {
    limit *= 4;
    show();
  };
  show();
}
