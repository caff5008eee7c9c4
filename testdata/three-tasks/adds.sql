INSERT INTO event_adds VALUES (1, 'Copper kettle'), (2, 'Glass kettle'), (3, 'Café press 商品😀');
