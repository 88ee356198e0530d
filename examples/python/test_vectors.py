import json
import unittest
from pathlib import Path

from publish import message_id, subject


class Vectors(unittest.TestCase):
    def test_subjects_and_message_ids_match_the_vectors(self) -> None:
        vectors = json.loads((Path(__file__).parent.parent / "vectors.json").read_bytes())
        self.assertTrue(vectors)
        for vector in vectors:
            with self.subTest(bank=vector["bank"]):
                tenant = vector.get("tenant", "")
                self.assertEqual(subject(vector["bank"], tenant), vector["subject"])
                self.assertEqual(message_id(vector["bank"], vector["id"], tenant), vector["message_id"])
