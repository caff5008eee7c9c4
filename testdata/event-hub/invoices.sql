CREATE TABLE invoices (id INTEGER PRIMARY KEY, DocumentType TEXT, M3_CONO TEXT, M3_DIM2 TEXT);
INSERT INTO invoices VALUES (1, 'ADCSupInv', '4711', 'old'), (2, 'ADCSupInv', '4711', 'old'), (3, 'ADCSupInv', '4711 b', 'old'), (4, 'Other', '4711', 'old')
