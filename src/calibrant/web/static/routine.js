// The routine screen. The server decides and draws each verdict; this fetches it, sends dropped
// scans, and takes an old verdict away whenever it may no longer be the latest.

const screen = one("#routine");
const PATIENCE = 4000; // The server answers within a second, with or without news.
const LOST = "Calibrant does not answer, so no scan is judged here. Start it again, and go on in the page that it opens.";

let seen = ""; // The version of the screen that the server last sent.
let madeAt = null; // When the verdict in view was given.
let sending = 0;
let asking = null;

function showAge() {
  const minutes = madeAt === null ? 0 : Math.floor((Date.now() - madeAt) / 60000);
  const age = minutes < 120 ? `${minutes} min` : `${Math.floor(minutes / 60)} hours`;
  one("#age").textContent = minutes ? ` · This verdict is ${age} old` : "";
}

function showPanel(panel) {
  const { news, age } = panel.dataset;
  // Replacing it makes a screen reader say it, so only news does.
  if (panel !== one("#panel") && news !== one("#panel").dataset.news) {
    panel.classList.toggle("fresh", Boolean(age) && age < 5);
    one("#panel").replaceWith(panel);
  }
  madeAt = age ? Date.now() - 1000 * age : null;
  document.title = `${one(".word", panel).textContent} – Routine screen – Calibrant`;
  showAge();
}

function showWithoutVerdict(kind, word, text) {
  const panel = make("div", { id: "panel", className: `panel ${kind}` });
  panel.dataset.news = word + text;
  panel.append(make("p", { className: "word", textContent: word }), make("p", { className: "why", textContent: text }));
  showPanel(panel);
}

const parsed = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

async function ask() {
  const own = (asking = new AbortController());
  const timer = setTimeout(() => own.abort(new Error(LOST)), PATIENCE);
  try {
    const query = new URLSearchParams({ seen, started: screen.dataset.started });
    const response = await fetch(`/routine/state?${query}`, { signal: own.signal });
    if (!response.ok) throw new Error(LOST);
    if (response.status === 205) {
      showWithoutVerdict("idle", "WAIT", "The settings have changed.");
      return "reload";
    }
    if (response.status === 204) return;
    const parts = await parsed(response);
    seen = one("#panel", parts).dataset.version;
    if (sending) return;
    const focused = document.activeElement.id;
    showPanel(one("#panel", parts));
    one("#so-far").replaceWith(one("#so-far", parts));
    document.getElementById(focused)?.focus({ preventScroll: true });
  } catch (error) {
    if (error.name === "AbortError") return;
    seen = "";
    showWithoutVerdict("stopped", "NO CONNECTION", LOST);
    await new Promise((resume) => setTimeout(resume, 1000));
  } finally {
    clearTimeout(timer);
    showAge();
  }
}

async function refusalOf(files) {
  const { started, mostBytes } = screen.dataset;
  if (bytesToSend(files) > mostBytes) return `One drop may hold ${mostBytes / 1e6} MB.`;
  const body = new FormData();
  body.append("started", started);
  for (const file of withoutHidden(files)) body.append("scans", file);
  const response = await fetch("/routine/scans", { method: "POST", body });
  return response.ok ? "" : one(".note", await parsed(response))?.textContent || response.statusText;
}

// `found` is the files, or a promise of them.
async function send(found, name) {
  showWithoutVerdict("idle", "READING", name);
  sending += 1;
  const refusal = await Promise.resolve(found)
    .then(refusalOf)
    .catch(() => "It could not be sent. Check that Calibrant is running, and drop it again.");
  sending -= 1;
  if (refusal) return showWithoutVerdict("stopped", "NOT JUDGED", `${name}: ${refusal}`);
  seen = "";
  asking.abort();
}

if (screen) {
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      const { types, files } = event.dataTransfer;
      if (!types.includes("Files")) return;
      screen.classList.toggle("over", type === "dragover");
      if (type === "drop") send(droppedFiles(event.dataTransfer), files[0]?.name ?? "");
    });
  }
  on("change", "#scans", (input) => {
    if (input.files.length) send([...input.files], input.files[0].name);
    input.value = "";
  });
  on("click", "#full-screen", () => (document.fullscreenElement ? document.exitFullscreen() : screen.requestFullscreen()));
  seen = one("#panel").dataset.version;
  showPanel(one("#panel"));
  while ((await ask()) !== "reload");
  location.reload();
} else {
  on("change", "[data-redraws]", ({ form }) => form.requestSubmit(one("#show")));
  on("change", "#upload", ({ form }) => form.requestSubmit());
}
