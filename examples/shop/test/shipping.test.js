import assert from "node:assert/strict";
import test from "node:test";
import { total } from "../shipping.js";

test("small orders pay shipping", () => {
  assert.equal(total(1000), 1500);
});

test("large orders ship free", () => {
  assert.equal(total(6000), 6000);
});
