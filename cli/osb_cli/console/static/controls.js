// Conveniences. Every form works without them.

function enhance() {
  for (const button of document.querySelectorAll("[data-copy]")) button.hidden = false;
  for (const button of document.querySelectorAll("[data-redraw]")) button.hidden = true;
}
enhance();
document.addEventListener("refreshed", enhance);

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  await navigator.clipboard.writeText(JSON.parse(target.dataset.copy));
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

// Arrow keys change a closed list at every step, so the keyboard gets the button and only the pointer redraws at once.
let byKeyboard = false;
document.addEventListener("keydown", () => (byKeyboard = true));
document.addEventListener("pointerdown", () => (byKeyboard = false));
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-redraws]")) return;
  const button = target.parentElement.querySelector("[data-redraw]");
  if (byKeyboard) button.hidden = false;
  else button.click();
});

// An input would strip the line breaks of a pasted certificate.
document.addEventListener("paste", (event) => {
  const input = event.target, text = event.clipboardData.getData("text");
  if (!input.matches("[data-text]") || !text.trim().includes("\n")) return;
  event.preventDefault();
  const area = Object.assign(document.createElement("textarea"), { id: input.id, name: input.name, rows: 6 });
  area.value = input.value.slice(0, input.selectionStart) + text + input.value.slice(input.selectionEnd);
  input.replaceWith(area);
  area.focus();
  area.dispatchEvent(new Event("input", { bubbles: true }));
});

// The command and the manifest follow the form. The server writes them, and a redraw changes nothing.
let typing, latest;
document.addEventListener("input", ({ target: { form } }) => {
  if (form?.method !== "post" || !document.getElementById("equivalents")) return;
  clearTimeout(typing);
  typing = setTimeout(async () => {
    const body = (latest = new URLSearchParams(new FormData(form)));
    const answer = await fetch(location.href, { method: "POST", body, headers: { "X-Refresh": "1" } });
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("equivalents");
    if (!fresh || body !== latest) return;
    document.getElementById("equivalents").replaceWith(fresh);
    enhance();
  }, 400);
});
