// Reads panels with their Prometheus results from stdin, and prints the text of each table's cells.
// The transformations, overrides and formatting are Grafana's own code.
const { readFileSync } = require("node:fs");
const { JSDOM } = require("jsdom");

const { window } = new JSDOM("", { url: "http://localhost/" });
Object.assign(globalThis, { window, document: window.document });
globalThis.navigator ??= window.navigator;
const grafana = require("@grafana/data");

// Grafana's application fills these two registries when it starts.
grafana.standardTransformersRegistry.setInit(() =>
  Object.values(grafana.standardTransformers)
    .filter((each, at, all) => all.findIndex(({ id }) => id === each.id) === at)
    .map((transformation) => ({ id: transformation.id, name: transformation.name, transformation })),
);
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  ["unit", "decimals", "mappings", "noValue"].map((id) => ({
    id,
    name: id,
    path: id,
    process: grafana.identityOverrideProcessor,
    shouldApply: () => true,
  })),
);

// What the Prometheus data source makes of `format: table`. That code is not in this library.
function frameOf(result) {
  const labels = [...new Set(result.flatMap((series) => Object.keys(series.metric)))].sort();
  const field = (name, type, cell) => ({ name, type, config: {}, values: result.map(cell) });
  return grafana.createDataFrame({
    refId: "A",
    fields: [
      field("Time", "time", (series) => series.value[0] * 1000),
      ...labels.map((name) => field(name, "string", (series) => series.metric[name] ?? "")),
      field("Value", "number", (series) => Number(series.value[1])),
    ],
  });
}

async function draw({ panel, result }) {
  const data = await new Promise((next, error) =>
    grafana.transformDataFrame(panel.transformations, [frameOf(result)]).subscribe({ next, error }),
  );
  let [frame] = grafana.applyFieldOverrides({
    data,
    fieldConfig: panel.fieldConfig,
    fieldConfigRegistry,
    replaceVariables: (text) => text,
    theme: grafana.createTheme(),
  });
  const headings = frame.fields.map((field) => grafana.getFieldDisplayName(field, frame));
  for (const { displayName, desc } of panel.options.sortBy) {
    if (!headings.includes(displayName)) throw new Error(`no column ${displayName} to sort by`);
    frame = grafana.sortDataFrame(frame, headings.indexOf(displayName), desc);
  }
  const text = (field, row) => grafana.formattedValueToString(field.display(field.values[row]));
  return result.map((_, row) =>
    Object.fromEntries(frame.fields.map((field, at) => [headings[at], text(field, row)])),
  );
}

Promise.all(JSON.parse(readFileSync(0, "utf8")).map(draw)).then((tables) =>
  console.log(JSON.stringify(tables)),
);
