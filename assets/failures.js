// A callback that fails is never silent: a notice says why, and what it should have updated is greyed out
// until it next succeeds. Dash has no hook for a request that gets no answer, so `fetch` is wrapped.
(() => {
  const NO_ANSWER = "The server does not answer, so this page may be out of date. Reload it once Swingwatch runs again.";
  const failures = new Map(); // by callback: { text, outputs, path }
  const notice = Object.assign(document.createElement("div"), { id: "failure", role: "alert", hidden: true });
  notice.className = "sw-notice error";
  notice.innerHTML = `<i class="bi bi-exclamation-diamond"></i><div></div>
    <button class="btn btn-secondary">Reload</button><button class="btn btn-secondary">Dismiss</button>`;
  const [, words, reload, dismiss] = notice.children;
  reload.onclick = () => location.reload();
  dismiss.onclick = () => (notice.hidden = true);

  // Why a response is no success, in the server's words if it gave any.
  window.failureOf = async (response) =>
    (await response.clone().json().catch(() => null))?.text ??
    `The server answered ${response.status} ${response.statusText}.`;

  const domId = (id) => (typeof id === "string" ? id : JSON.stringify(id, Object.keys(id).sort()));

  function settle(body, text, path) {
    if (!text && !failures.size) return;
    const { output, outputs } = JSON.parse(body);
    if (text && failures.get(output)?.text !== text) notice.hidden = false;
    if (text) failures.set(output, { text, path, outputs: [outputs ?? []].flat(2) });
    else failures.delete(output);
    for (const [key, failure] of failures) if (failure.path !== location.pathname) failures.delete(key);

    for (const element of document.querySelectorAll("[data-failed]")) delete element.dataset.failed;
    const current = [...failures.values()];
    for (const { id, property } of current.flatMap((failure) => failure.outputs)) {
      if (/^(children|figure|rowData)/.test(property)) document.getElementById(domId(id))?.setAttribute("data-failed", "");
    }
    const message = [...new Set(current.map((failure) => failure.text))].join("\n");
    if (words.textContent !== message) words.textContent = message;
    notice.hidden ||= !failures.size;
    if (!notice.isConnected) document.body.append(notice);
  }

  const plainFetch = window.fetch;
  window.fetch = async (url, options) => {
    if (!String(url).includes("_dash-update-component")) return plainFetch(url, options);
    const path = location.pathname;
    try {
      const response = await plainFetch(url, options);
      settle(options.body, response.ok ? "" : await failureOf(response), path);
      return response;
    } catch (error) {
      if (error.name !== "AbortError") settle(options.body, NO_ANSWER, path);
      throw error;
    }
  };
})();
