"""From text to tokens and back."""

from collections.abc import Sequence

from transformers import AutoTokenizer


class Text:
    def __init__(self, model: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.end: int = self.tokenizer.eos_token_id

    def encode(self, question: str) -> list[int]:
        """As a turn of a chat, if the model knows chats."""
        if self.tokenizer.chat_template:
            question = self.tokenizer.apply_chat_template(
                [{"role": "user", "content": question}], add_generation_prompt=True, tokenize=False
            )
        return self.tokenizer.encode(question, add_special_tokens=False)

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens)
