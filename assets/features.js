// The Feature space: which cases a lasso holds, and the figure joined from the map, the lasso and the ring.
window.dash_clientside = {
  ...window.dash_clientside,
  features: {
    lasso(selection, _clears, shown, before) {
      const { no_update, callback_context } = window.dash_clientside;
      const fired = (id) => callback_context.triggered.some((change) => change.prop_id.startsWith(`${id}.`));
      if (fired("features-clear") || (before && before.key !== shown?.key)) return null;
      // Plotly also reports an empty selection whenever it redraws.
      if (!fired("features-map") || !shown || !selection?.points.length) return no_update;
      return { key: shown.key, rows: selection.points.map((point) => point.customdata) };
    },
    join(map, lasso, mark, selected, shown) {
      const hidden = { visible: false };
      if (!map) return { data: [], layout: { xaxis: hidden, yaxis: { ...hidden }, paper_bgcolor: "rgba(0,0,0,0)" } };
      const rows = lasso?.key === shown?.key && lasso && new Set(lasso.rows);
      const data = map.data.map((trace) => ({
        ...trace,
        selectedpoints: rows ? trace.customdata.flatMap((row, point) => (rows.has(row) ? [point] : [])) : null,
      }));
      const panels = Object.entries(map.layout.meta);
      const size = panels.length > 2 ? 10 : 18;
      const layout = { ...structuredClone(map.layout), selections: [], selectionrevision: performance.now() };
      const current = mark && mark.key === shown?.key && mark.point === selected.point_id;
      for (const [layer, n] of panels.filter(([layer]) => current && layer in mark.places)) {
        // An annotation, which the stylesheet rounds: a shape sized in pixels breaks Plotly's lasso.
        const [x, y] = mark.places[layer];
        const ring = { text: " ", showarrow: false, width: size, height: size, borderpad: 0, borderwidth: 3 };
        layout.annotations.push({ ...ring, x, y, xref: `x${n}`, yref: `y${n}`, bordercolor: "gray" });
      }
      return { data, layout };
    },
  },
};
