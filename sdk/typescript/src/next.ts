import type { Crosscheck } from "./client.js";
import type { Gate } from "./gate.js";

export interface RouteOptions {
  /** Used if the JSON body has no `workflowId`. Its own default is `api`. */
  defaultWorkflowId?: string;
  /** Call `assertEmissionQuality` once the handler has returned. */
  strictEmissionQuality?: boolean;
}

/** A route for Next.js's Node runtime. Each request has a gate of its own, and the handler's value is sent as JSON. */
export function createNextRouteHandler(
  client: Crosscheck,
  handler: (gate: Gate, request: Request) => unknown,
  { defaultWorkflowId = "api", strictEmissionQuality = false }: RouteOptions = {},
): (request: Request) => Promise<Response> {
  return async (request) => {
    const body = (await request.clone().json().catch(() => null)) as { workflowId?: unknown } | null;
    const named = body?.workflowId;
    const gate = client.gate(typeof named === "string" && named.trim() !== "" ? named : defaultWorkflowId);
    const value = await handler(gate, request);
    if (strictEmissionQuality) gate.assertEmissionQuality();
    return Response.json(value ?? null);
  };
}
