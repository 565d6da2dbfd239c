const findings = [...document.querySelectorAll(".finding")];
const filter = document.getElementById("filter");

function reveal(hash) {
  const finding = findings.find((one) => `#${one.id}` === hash);
  if (!finding) return;
  finding.hidden = false;
  finding.open = true;
  finding.scrollIntoView();
  finding.firstElementChild.focus({ preventScroll: true });
}

// A second click on the same flow changes no hash.
addEventListener("click", (event) => {
  const hash = event.target.closest("a")?.getAttribute("href");
  if (hash) setTimeout(reveal, 0, hash);
});
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);

addEventListener("beforeprint", () => findings.forEach((one) => (one.open = true)));

if (filter) {
  filter.hidden = false;
  filter.addEventListener("input", () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const one of findings) {
      const text = `${one.firstElementChild.textContent} ${one.dataset.sources}`.toLowerCase();
      one.hidden = !words.every((word) => text.includes(word));
    }
    const shown = findings.filter((one) => !one.hidden).length;
    document.getElementById("shown").textContent = `${shown} of ${findings.length} shown`;
  });
}
