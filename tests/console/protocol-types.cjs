// Prints the protocol's schema as TypeScript types, against which the console is checked.

const { compile } = require("json-schema-to-typescript");
const { methods, $defs } = require("../../docs/protocol.schema.json");

const objectOf = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
});
const calls = Object.entries(methods).map(([name, call]) => [name, objectOf(call)]);
const options = {
  additionalProperties: false,
  ignoreMinAndMaxItems: true,
  unreachableDefinitions: true,
  format: false,
};

compile({ ...objectOf(Object.fromEntries(calls)), $defs }, "Methods", options).then(console.log);
