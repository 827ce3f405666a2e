import { Crosscheck } from "crosscheck";
import { createNextRouteHandler } from "crosscheck/next";

// The check runs a program, which the edge runtime cannot.
export const runtime = "nodejs";

const client = new Crosscheck({ registryPath: "agentskeptic/tools.json", databaseUrl: "demo.db" });

// POST {"workflowId": "…", "events": [ … ]} to get the certificate of those events.
export const POST = createNextRouteHandler(client, async (gate, request) => {
  const { events = [] } = (await request.json()) as { events?: unknown[] };
  for (const event of events) gate.appendRunEvent(event);
  return gate.evaluateCertificate();
});
