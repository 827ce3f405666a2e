-- sqlite3 shop.db < shop.sql
PRAGMA page_size = 512;
CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT, total NUMERIC);
INSERT INTO orders VALUES (1, 'paid', 19.9), (2, 'open', 5);
