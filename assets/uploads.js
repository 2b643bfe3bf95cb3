// A button with data-send-to takes a file by choice or by drop and posts it there, as it is.
// The store named by data-reply gets the server's answer, or {kind, text} while waiting and on failure.
(() => {
  const ZONE = "[data-send-to]";

  async function send(zone, files) {
    const { sendTo, reply, limit } = zone.dataset;
    const tell = (data) => zone.isConnected && dash_clientside.set_props(reply, { data: { ...data, at: Date.now() } });
    const refuse = (text) => tell({ kind: "error", text });
    const megabytes = (bytes) => Math.ceil(bytes / 1e6).toLocaleString("en");
    const [file] = files;
    if (files.length !== 1) return refuse("Upload one file at a time.");
    if (file.size > limit) {
      return refuse(`${file.name} is ${megabytes(file.size)} MB; the limit is ${megabytes(limit)} MB.`);
    }
    tell({ kind: "busy", text: `Reading ${file.name}…` });
    try {
      const url = `${sendTo}?${new URLSearchParams({ name: file.name })}`;
      const headers = { "Content-Type": "application/octet-stream" };
      const response = await fetch(url, { method: "POST", body: file, headers });
      if (!response.ok) throw new Error(await failureOf(response));
      tell(await response.json());
    } catch (error) {
      refuse(`Reading ${file.name} failed: ${error.message}`);
    }
  }

  document.addEventListener("click", ({ target }) => {
    const zone = target.closest(ZONE);
    if (!zone) return;
    const picker = Object.assign(document.createElement("input"), { type: "file" });
    picker.onchange = () => send(zone, [...picker.files]);
    picker.click();
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!document.querySelector(ZONE) || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault(); // or a near miss would open the file in place of the page
      const zone = event.target.closest(ZONE);
      zone?.classList.toggle("over", type === "dragover");
      if (zone && type === "drop") send(zone, [...event.dataTransfer.files]);
    });
  }
})();
