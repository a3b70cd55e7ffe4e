// Calls every tool through the official SDK.
// Usage: node drive.js stdio <program>, or node drive.js http <url> <token>
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [kind, target, token] = process.argv.slice(2);
const overHTTP = (bearer) =>
  new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${bearer}` } } });
const newClient = () => new Client({ name: "typescript-sdk", version: "1" });

if (kind === "http") {
  await assert.rejects(newClient().connect(overHTTP("wrong")), /mimir-tui token/);
}
const client = newClient();
await client.connect(
  kind === "http" ? overHTTP(token) : new StdioClientTransport({ command: target, args: ["mcp"], env: process.env }),
);
const uncalled = new Set((await client.listTools()).tools.map((tool) => tool.name));
assert.equal(uncalled.size, 25 + 19 + 13 + 3 + 4 + 2 + 1);

async function call(name, args, options) {
  uncalled.delete(`graph_${name}`);
  const result = await client.callTool({ name: `graph_${name}`, arguments: args }, undefined, options);
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  assert.equal(result.isError ?? false, !result.structuredContent.ok);
  return result.structuredContent.data ?? result.structuredContent;
}

const graph_id = `over-${kind}`;
const { spec } = await call("template_instantiate", { template_id: "parallel_council", name: graph_id });
assert.equal((await call("create", { spec })).status, "created");
assert.equal((await call("list", { query: graph_id })).count, 1);
assert.equal((await call("inspect", { graph_id })).node_count, 5);
assert.match((await call("render", { graph_id })).mermaid, /^graph TD\n/);
assert.deepEqual((await call("policy_check", { graph_id, input: "x" })).issues, []);
assert.equal((await call("template_list", {})).available.length, 8);

const progress = [];
const { run_id, success } = await call("execute", { graph_id, input: "naïve ✓" }, { onprogress: (news) => progress.push(news) });
assert.ok(success && progress.length > 0);
assert.equal((await call("run_get", { run_id })).receipt.status, "completed");
assert.equal((await call("run_state", { run_id, json_pointer: "/__input__" })).state, "naïve ✓");
assert.ok((await call("run_events", { run_id })).events[0].event.RunStart);
assert.equal((await call("run_receipt", { run_id })).verification.standing, "verified");
assert.equal((await call("template_outcomes", { template_id: "parallel_council" })).outcomes[0].run_id, run_id);
assert.ok((await call("template_candidates", {})).candidates.some((candidate) => candidate.graph_id === graph_id));

const held = await call("run_start", { graph_id, input: "x", checkpoint: true });
const { checkpoint_id } = await call("run_checkpoint", { run_id: held.run_id });
const expiration = new Date(Date.now() + 60_000).toISOString();
const { approval_id } = await call("approval_request", { checkpoint_id, audience: "operator", prompt: "Go?", allowed_decisions: ["approve"], expiration });
assert.equal((await call("approval_list", { run_id: held.run_id })).count, 1);
assert.equal((await call("run_resume", { checkpoint_id })).error_code, "APPROVAL_PENDING");
await call("run_cancel", { run_id: held.run_id });
assert.equal((await call("run_wait", { run_id: held.run_id })).status, "cancelled");
assert.equal((await call("approval_get", { approval_id })).status, "withdrawn");

const source = { locator: "notes.md", content: "text", media_type: "text/plain", authority_class: "local_primary_capture" };
const { witness_id } = await call("source_witness_capture", source);
assert.equal((await call("source_witness_get", { witness_id })).content, "text");
assert.equal((await call("status", {})).capacity_state, "within_limit");

async function remember(name, args, expected) {
  uncalled.delete(`mem_${name}`);
  const result = await client.callTool({ name: `mem_${name}`, arguments: args });
  assert.equal(result.isError ?? false, false, result.content[0].text);
  assert.match(result.content[0].text, expected);
  return result.structuredContent;
}

const project = graph_id;
await remember("session_start", { id: kind, project }, /started/);
const { id } = await remember("save", { title: "Pool", content: "It is capped at 20.", project }, /^Memory saved:/);
await remember("update", { id, find: "20", replace: "30" }, /^Memory updated:/);
await remember("search", { query: "what is the cap?", project }, /^Found 1 memories:/);
await remember("get_observation", { id }, /capped at 30.*Session: \w+\n/s);
await remember("suggest_topic_key", { type: "config", title: "Pool" }, /config\/pool$/);
await remember("pin", { id }, /"pinned":true/);
await remember("context", { project }, /### Pinned/);
await remember("unpin", { id }, /"pinned":false/);
await remember("capture_passive", { content: "## Learnings\n- The pool is shared by all", project }, /saved=1/);
await remember("timeline", { observation_id: id }, />>> .*Pool.* <<<\n.*shared by all/);
await remember("save_prompt", { content: "Raise it", project }, /^Prompt saved:/);
await remember("session_summary", { content: "Raised.", project }, /saved/);
await remember("session_end", { id: kind }, /completed/);
await remember("delete", { id }, /soft-deleted/);
await remember("stats", { project }, /Observations: 2/);
await remember("current_project", {}, /"project_source"/);
await remember("merge_projects", { from: project, to: project.toUpperCase() }, /"observations_updated":3/);
await remember("list_projects", {}, new RegExp(project.toUpperCase()));

async function use(name, args) {
  uncalled.delete(name);
  return JSON.parse((await client.callTool({ name, arguments: args })).content[0].text);
}

const asked = await use("ask_operator", { question: "Which?", choices: ["one", "two"], timeout_ms: 0 });
assert.equal((await use("ask_operator_wait", { id: asked.id, timeout_ms: 1 })).status, "pending");
assert.equal((await use("permission_prompt", { tool_name: " ", input: {} })).behavior, "deny");
uncalled.delete("history_search");
const searched = await client.callTool({ name: "history_search", arguments: { query: "zeppelin" } });
assert.match(searched.content[0].text, /^No session of project/);

const { node } = await use("memory_node", { operation: "add", type: "concept", properties: { title: `Quokka ${kind}` } });
const { todo } = await use("todo", { operation: "create", title: "Feed it" });
assert.equal((await use("memory_edge", { operation: "add", source: todo.id, target: node.id, type: "relates_to" })).edge.target, node.id);
assert.equal((await use("memory_batch", { operation: "add_nodes", nodes: [{ type: "concept", properties: { title: "Wombat" } }] })).count, 1);
assert.ok((await use("memory_lock", { operation: "acquire", node_id: todo.id, agent_id: kind })).locked);
assert.equal((await use("todo_list", { operation: "create", title: "Chores" })).list.title, "Chores");
assert.equal((await use("vector_search_nodes", { query: `quokka ${kind}` })).results[0].id, node.id);
assert.equal((await use("get_task_context", { taskId: todo.id, agentType: "worker" })).context.title, "Feed it");
assert.ok((await use("get_embedding_stats", {})).success);
assert.ok((await use("memory_clear", { type: "concept" })).needsConfirmation);
assert.equal((await use("index_folder", { path: "/no/such/folder" })).success, false);
assert.equal((await use("remove_folder", { path: "/no/such/folder" })).success, false);
assert.equal((await use("list_folders", {})).total, 0);

assert.equal(await use("execute_pctx_code", { code: "return (await Mimir.listFolders()).total + 1" }), 1);
uncalled.delete("code_functions");
assert.match((await client.callTool({ name: "code_functions", arguments: { functions: ["todo"] } })).content[0].text, /^declare const Mimir/);

const tasks = [{ id: "a", taskType: "transformer", lambdaScript: "const transform = () => 'made'" }];
const execution = { execution_id: (await use("execute_workflow", { tasks })).executionId };
assert.equal((await use("get_execution_status", { ...execution, wait_ms: 20000 })).status, "completed");
assert.equal((await use("get_execution_results", execution)).deliverables[0].content, "made\n");
assert.equal((await use("cancel_execution", execution)).error_code, "RUN_NOT_CANCELLABLE");

await assert.rejects(client.callTool({ name: "graph_approval_decide", arguments: {} }), { code: -32602 });
assert.deepEqual([...uncalled], []);
await client.close();
