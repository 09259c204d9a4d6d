"""One scripted reply as the server-sent events of each API: `opening` is up to the end of its text."""

import json

SIGNATURE = "c2lnbmVkIHJlYXNvbmluZw=="


class Dialect:
    def __init__(self, step, number):
        self.step, self.number = step, number
        ids = step.call_ids or [f"call_{number}_{index}" for index in range(len(step.calls))]
        self.calls = [
            (id, tool, arguments if isinstance(arguments, str) else json.dumps(arguments))
            for id, (tool, arguments) in zip(ids, step.calls, strict=True)
        ]

    def finish(self, *, stop, call, length, filter):
        return {"stop": call if self.calls else stop, "length": length, "filter": filter}[self.step.finish]


class Anthropic(Dialect):
    route = "/v1/messages"

    def opening(self):
        step, self.index = self.step, -1
        usage = {"input_tokens": (step.input_tokens or 0) - step.cached, "output_tokens": 0}
        message = {"id": f"msg_{self.number}", "type": "message", "role": "assistant", "model": "scripted"}
        message |= {"content": [], "usage": usage | {"cache_read_input_tokens": step.cached}}
        yield {"type": "message_start", "message": message}
        if step.thought:
            yield from self.block(
                {"type": "thinking", "thinking": "", "signature": ""},
                {"type": "thinking_delta", "thinking": step.thought},
                {"type": "signature_delta", "signature": SIGNATURE},
            )
        if step.chunks:
            deltas = [{"type": "text_delta", "text": chunk} for chunk in step.chunks]
            yield from self.block({"type": "text", "text": ""}, *deltas)

    def closing(self):
        for id, tool, arguments in self.calls:
            yield from self.block(
                {"type": "tool_use", "id": id, "name": tool, "input": {}},
                {"type": "input_json_delta", "partial_json": arguments},
            )
        reason = self.finish(stop="end_turn", call="tool_use", length="max_tokens", filter="refusal")
        usage = {"output_tokens": self.step.output_tokens}
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
        yield {"type": "message_stop"}

    def block(self, start, *deltas):
        self.index += 1
        yield {"type": "content_block_start", "index": self.index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": self.index, "delta": delta}
        yield {"type": "content_block_stop", "index": self.index}


class Chat(Dialect):
    route = "/v1/chat/completions"

    def opening(self):
        yield self.delta({"role": "assistant"})
        if self.step.thought:
            yield self.delta({"reasoning_content": self.step.thought})
        for chunk in self.step.chunks:
            yield self.delta({"content": chunk})

    def closing(self):
        step = self.step
        for index, (id, tool, arguments) in enumerate(self.calls):
            call = {"index": index, "id": id, "type": "function", "function": {"name": tool, "arguments": ""}}
            yield self.delta({"tool_calls": [call]})
            yield self.delta({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]})
        yield self.delta(
            {}, self.finish(stop="stop", call="tool_calls", length="length", filter="content_filter")
        )
        if step.input_tokens is not None:
            usage = {
                "prompt_tokens": step.input_tokens,
                "prompt_tokens_details": {"cached_tokens": step.cached},
                "completion_tokens": step.output_tokens,
                "total_tokens": step.input_tokens + step.output_tokens,
            }
            yield self.delta({}) | {"choices": [], "usage": usage}
        yield "[DONE]"

    def delta(self, delta, finish=None):
        head = {"id": f"chat_{self.number}", "object": "chat.completion.chunk", "created": 1}
        return head | {
            "model": "scripted",
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
        }


class Responses(Dialect):
    route = "/v1/responses"

    def opening(self):
        self.output = []
        yield self.response("created", status="in_progress")
        if self.step.thought:
            summary = [{"type": "summary_text", "text": self.step.thought}]
            yield self.add({"type": "reasoning", "id": f"rs_{self.number}", "summary": []})
            yield self.delta("reasoning_summary_text", self.step.thought) | {"summary_index": 0}
            yield self.done(summary=summary, encrypted_content=SIGNATURE)
        if self.step.chunks:
            yield self.add(
                {"type": "message", "id": f"msg_{self.number}", "role": "assistant", "content": []}
            )
            for chunk in self.step.chunks:
                yield self.delta("output_text", chunk) | {"content_index": 0, "logprobs": []}
            text = {"type": "output_text", "text": "".join(self.step.chunks), "annotations": []}
            yield self.done(content=[text])

    def closing(self):
        step = self.step
        for index, (id, tool, arguments) in enumerate(self.calls):
            item = {"type": "function_call", "id": f"fc_{self.number}_{index}", "call_id": id}
            namespace, _, name = tool.rpartition(".")
            yield self.add(
                item | {"name": name, "arguments": ""} | ({"namespace": namespace} if namespace else {})
            )
            yield self.delta("function_call_arguments", arguments)
            yield self.done(arguments=arguments)
        reason = self.finish(stop=None, call=None, length="max_output_tokens", filter="content_filter")
        status = "incomplete" if reason else "completed"
        usage = step.input_tokens and {
            "input_tokens": step.input_tokens,
            "input_tokens_details": {"cached_tokens": step.cached},
            "output_tokens": step.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": step.input_tokens + step.output_tokens,
        }
        yield self.response(
            status, status=status, usage=usage, incomplete_details=reason and {"reason": reason}
        )

    def response(self, event, **details):
        response = {"id": f"resp_{self.number}", "object": "response", "created_at": 1, "model": "scripted"}
        return {"type": f"response.{event}", "response": response | {"output": [*self.output], **details}}

    def add(self, item):
        self.output.append(item | {"status": "in_progress"})
        return self.on_item("output_item.added", item=self.output[-1])

    def delta(self, kind, delta):
        return self.on_item(f"{kind}.delta", item_id=self.output[-1]["id"], delta=delta)

    def done(self, **details):
        self.output[-1] = self.output[-1] | details | {"status": "completed"}
        return self.on_item("output_item.done", item=self.output[-1])

    def on_item(self, event, **details):
        return {"type": f"response.{event}", "output_index": len(self.output) - 1, **details}


class Google(Dialect):
    route = ":streamGenerateContent"

    def opening(self):
        if self.step.thought:
            yield self.candidate([{"text": self.step.thought, "thought": True}])
        for chunk in self.step.chunks:
            offer = {"continuationToken": SIGNATURE} if self.step.resumable else {}
            yield self.candidate([{"text": chunk}], **offer)

    def closing(self):
        step = self.step
        parts = [{"functionCall": {"name": tool, "args": json.loads(raw)}} for _, tool, raw in self.calls]
        if step.thought and parts:
            parts[0]["thoughtSignature"] = SIGNATURE
        reason = self.finish(stop="STOP", call="STOP", length="MAX_TOKENS", filter="SAFETY")
        usage = step.input_tokens and {
            "promptTokenCount": step.input_tokens,
            "cachedContentTokenCount": step.cached,
            "candidatesTokenCount": step.output_tokens,
        }
        yield self.candidate(parts, finishReason=reason) | {"usageMetadata": usage}

    def candidate(self, parts, **details):
        candidate = {"content": {"role": "model", "parts": parts}, **details}
        return {"candidates": [candidate], "modelVersion": "scripted", "responseId": f"reply_{self.number}"}


DIALECTS = {"anthropic": Anthropic, "openai-responses": Responses, "openai-chat": Chat, "google": Google}
