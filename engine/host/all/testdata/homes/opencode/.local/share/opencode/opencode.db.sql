CREATE TABLE session (id TEXT PRIMARY KEY, parent_id TEXT, directory TEXT);
CREATE TABLE message (id TEXT PRIMARY KEY, session_id TEXT, time_updated INTEGER, data TEXT);
CREATE TABLE part (id TEXT PRIMARY KEY, message_id TEXT, time_created INTEGER, time_updated INTEGER, data TEXT);
INSERT INTO session VALUES ('s1', NULL, '/work/shop'), ('s2', 's1', '/work/shop');
INSERT INTO message VALUES
  ('m1', 's1', 1773144002000, '{"role":"user"}'),
  ('m2', 's1', 1773144006000, '{"role":"assistant","modelID":"m","tokens":{"input":100,"output":10,"cache":{"read":50}}}'),
  ('m3', 's1', 1773144008000, '{"role":"assistant","mode":"compaction"}'),
  ('m4', 's2', 1773144009000, '{"role":"assistant"}');
INSERT INTO part VALUES
  ('p1', 'm1', 1773144001000, 1773144001000, '{"type":"text","text":"Text of the host","synthetic":true}'),
  ('p2', 'm1', 1773144002000, 1773144002000, '{"type":"text","text":"Add discount codes"}'),
  ('p3', 'm2', 1773144003000, 1773144003000, '{"type":"tool","tool":"bash","callID":"c1","state":{"status":"completed","input":{"command":"go test"},"output":"FAIL","metadata":{"exit":1}}}'),
  ('p6', 'm2', 1773144006000, 1773144006000, '{"type":"text","text":"Expiry is left"}'),
  ('p8', 'm3', 1773144008000, 1773144008000, '{"type":"text","text":"So far"}'),
  ('p9', 'm4', 1773144009000, 1773144009000, '{"type":"text","text":"Found it"}');
