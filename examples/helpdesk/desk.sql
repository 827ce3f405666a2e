CREATE TABLE tickets (id TEXT PRIMARY KEY, status TEXT, due_date TEXT, priority INTEGER);
INSERT INTO tickets VALUES ('T-1', 'closed', NULL, 2), ('T-2', 'open', '2031-05-01', 1), ('T-3', 'open', NULL, 3);
CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT UNIQUE, plan TEXT);
INSERT INTO customers VALUES (1, 'first@example.com', 'pro'), (2, 'second@example.com', 'pro');
