// Conveniences. Every form works without them.

function enhance() {
  for (const button of document.querySelectorAll("[data-copy]")) button.hidden = false;
  for (const button of document.querySelectorAll("[data-redraw]")) button.hidden = true;
}
enhance();
document.addEventListener("refreshed", enhance);

// Listing the namespaces is slow on a large platform, so it waits until the field is about to be used.
async function suggestNamespaces({ target: { list } }) {
  const source = list.dataset.source;
  if (!source) return;
  delete list.dataset.source;
  try {
    const names = await (await fetch(source)).json();
    list.replaceChildren(...names.map((value) => Object.assign(document.createElement("option"), { value })));
  } catch {
    list.dataset.source = source; // typing still works, and the next use tries again
  }
}
for (const type of ["pointerenter", "focus"]) document.querySelector("[list=namespaces]")?.addEventListener(type, suggestNamespaces);

// The server keeps a form's input under the page's address, for the Back button. It also writes the command and the
// manifest. Posting a form with no button changes nothing else.
const keptForm = document.querySelector("[data-keeps-input]");
let typing, latest;

async function sync({ keepalive = false } = {}) {
  clearTimeout(typing);
  typing = undefined;
  const body = (latest = new URLSearchParams(new FormData(keptForm)));
  const answer = await fetch(location.href, { method: "POST", body, keepalive, headers: { "X-Refresh": "1" } });
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  for (const id of body === latest ? ["equivalents", "changes"] : []) {
    const [part, fresh] = [document, page].map((one) => one.getElementById(id));
    if (part && fresh && part.textContent !== fresh.textContent) part.replaceWith(fresh.cloneNode(true));
  }
  enhance();
  return page;
}

if (keptForm) {
  keptForm.autocomplete = "off"; // without this script, the browser itself restores the input
  const address = new URL(location);
  if (!address.searchParams.has("shown")) address.searchParams.set("shown", crypto.randomUUID());
  history.replaceState(null, "", address);
  keptForm.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(sync, 400);
  });
  keptForm.addEventListener("submit", () => (typing = clearTimeout(typing)));
  addEventListener("pagehide", () => typing && sync({ keepalive: true }));
}

// A form's command is fetched again, because the form or its resource may have changed since it was written.
async function textToCopy(button) {
  const id = button.closest("#equivalents > [id]")?.id;
  const source = id ? (await sync()).querySelector(`#${id} [data-copy]`) : button;
  return new Blob([JSON.parse(source.dataset.copy)], { type: "text/plain" });
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const id = target.closest("#equivalents > [id]")?.id, text = textToCopy(target);
  const written = navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
  const said = await Promise.all([text, written]).then(() => "Copied", () => "Not copied");
  const button = (id && document.querySelector(`#${id} [data-copy]`)) || target;
  button.textContent = said;
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

// A second submission of a form would be refused, because the first has changed the resource.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("form[method=post] button")) event.preventDefault();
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
  area.classList.toggle("masked", input.type === "password");
  area.spellcheck = false;
  area.value = input.value.slice(0, input.selectionStart) + text + input.value.slice(input.selectionEnd);
  input.replaceWith(area);
  area.focus();
  area.dispatchEvent(new Event("input", { bubbles: true }));
});
