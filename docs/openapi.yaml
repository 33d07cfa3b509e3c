openapi: 3.1.0
info:
  title: edged
  version: "1"
  description: |
    What a device's Unix socket answers. reference/socket-api.md explains it. Operations marked
    `x-access: administration` are for root and the daemon's own user, on the socket only.
    Under /v1, a query key that is not listed is a 400 that names it. Elsewhere, so is one that looks like a setting.
servers:
  - {url: "http://edged", description: "The Unix socket, /run/edged/edged.sock"}
  - {url: "http://127.0.0.1:8000", description: "The loopback port that api.listen sets, which needs the token"}
security: [{}, {token: []}]

paths:
  /v1/status:
    get:
      operationId: status
      summary: What serves, how hot the board is, and why
      responses:
        "200": {description: The device's state, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/import:
    post:
      operationId: importBundle
      summary: Install the release in a bundle from edgectl, and answer once it serves
      x-access: administration
      parameters:
        - {name: Edged-Any-Answers, in: header, schema: {type: boolean}, description: "Takes the release however its answers differ from those of the one that serves"}
      requestBody: {required: true, content: {application/x-tar: {schema: {type: string, format: binary}}}}
      responses:
        "200": {description: "The update's model, version, state and reason", content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/events:
    get:
      operationId: events
      summary: Changes, as server-sent events
      parameters:
        - {name: Last-Event-ID, in: header, schema: {type: integer, minimum: 0}, description: "Replays the remembered events after this one; 0 replays all"}
      responses:
        "200": {description: "A stream whose data lines each hold one Event", content: {text/event-stream: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: metrics
      summary: Figures for Prometheus
      responses:
        "200": {description: "The text format, version 0.0.4", content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/models:
    get:
      operationId: listModels
      summary: The models that serve, as OpenAI lists them
      responses:
        "200":
          description: The list
          content:
            application/json:
              schema:
                type: object
                required: [object, data]
                properties: {object: {const: list}, data: {type: array, items: {$ref: "#/components/schemas/OpenAIModel"}}}
        default: {$ref: "#/components/responses/OpenAIError"}
  /v1/models/{name}:
    parameters: [{$ref: "#/components/parameters/name"}]
    get:
      operationId: showModel
      summary: One model, as OpenAI describes it
      responses:
        "200": {description: The model, content: {application/json: {schema: {$ref: "#/components/schemas/OpenAIModel"}}}}
        default: {$ref: "#/components/responses/OpenAIError"}
  /v1/models/{name}/predict:
    parameters: [{$ref: "#/components/parameters/name"}]
    post:
      operationId: predict
      summary: An image or texts in; labels, boxes or vectors out
      description: >-
        Settings go in the query, or in a form's fields beside its one file.
        One that the model's task does not take is a 400 that names it.
      parameters:
        - {$ref: "#/components/parameters/deadline"}
        - {$ref: "#/components/parameters/lowestVariant"}
        - {$ref: "#/components/parameters/localOnly"}
        - {name: top_k, in: query, schema: {type: integer, minimum: 1}, description: The most labels or boxes to return}
        - {name: min_score, in: query, schema: {type: number, minimum: 0, maximum: 1}, description: Leaves out what scores less}
        - {name: classes, in: query, explode: false, schema: {type: array, items: {type: string}, maxItems: 256}, description: "For detect, segment and pose: the only labels or indices to find"}
        - {name: format, in: query, schema: {enum: [rgb, bgr, nv12, yuyv]}, description: "Makes the body a raw frame, of this width and height"}
        - {name: width, in: query, schema: {type: integer, minimum: 1}}
        - {name: height, in: query, schema: {type: integer, minimum: 1}}
        - {name: dimensions, in: query, schema: {$ref: "#/components/schemas/Dimensions"}}
        - {name: truncate, in: query, schema: {$ref: "#/components/schemas/Truncate"}}
      requestBody:
        required: true
        content:
          image/jpeg: {}
          image/png: {}
          image/webp: {}
          application/octet-stream: {}
          multipart/form-data: {schema: {type: object, properties: {image: {type: string, format: binary}}}}
          text/plain: {schema: {type: string}}
          application/json:
            schema:
              type: object
              required: [input]
              properties:
                input: {$ref: "#/components/schemas/Texts"}
                dimensions: {$ref: "#/components/schemas/Dimensions"}
                truncate: {$ref: "#/components/schemas/Truncate"}
      responses:
        "200":
          description: The prediction
          headers: &origin
            Edged-Version: {schema: {type: string}}
            Edged-Variant: {schema: {type: string}}
            Edged-Backend: {schema: {type: string}}
            Edged-Space: {schema: {type: string}, description: "From an embed release: vectors can be compared if the model and this are the same"}
            Edged-Fallback: {schema: {enum: [cache, remote]}, description: Set if the device did not run the model for this answer}
          content: {application/json: {schema: {$ref: "#/components/schemas/Prediction"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/models/{name}/pin:
    parameters: [{$ref: "#/components/parameters/name"}]
    put:
      operationId: pinVariant
      x-access: administration
      summary: Hold the model on one variant until the daemon stops; for administrators
      requestBody:
        required: true
        content: &pin
          application/json: {schema: {type: object, required: [variant], properties: {variant: {type: string}}}}
      responses:
        "200": {description: The pin, content: *pin}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: unpinVariant
      x-access: administration
      summary: Let the governor choose again; for administrators
      responses:
        "200": {description: An empty pin, content: *pin}
        default: {$ref: "#/components/responses/Error"}
  /v1/embeddings:
    post:
      operationId: createEmbeddings
      summary: Texts in, vectors out, as OpenAI's route
      parameters:
        - {$ref: "#/components/parameters/deadline"}
        - {$ref: "#/components/parameters/lowestVariant"}
        - {$ref: "#/components/parameters/localOnly"}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: A field that is not listed is a 400 that names it, unless it is null.
              required: [model, input]
              properties:
                model: {type: string}
                input: {$ref: "#/components/schemas/Texts"}
                encoding_format: {enum: [float, base64], default: float}
                dimensions: {$ref: "#/components/schemas/Dimensions"}
                truncate: {$ref: "#/components/schemas/Truncate"}
                user: {type: string, description: Has no effect}
      responses:
        "200":
          description: One vector for each text
          headers: *origin
          content:
            application/json:
              schema:
                type: object
                required: [object, model, data, usage]
                properties:
                  object: {const: list}
                  model: {type: string}
                  data:
                    type: array
                    items:
                      type: object
                      properties:
                        object: {const: embedding}
                        index: {type: integer}
                        embedding: {type: [array, string], items: {type: number}, description: As text it is little-endian float32 in base64}
                  usage: {type: object, properties: {prompt_tokens: {type: integer}, total_tokens: {type: integer}}}
                  truncated: {type: array, items: {type: integer}, description: "The texts that were cut short, by index. Absent if none was"}
        default: {$ref: "#/components/responses/OpenAIError"}
  /v1/chat/completions:
    post:
      operationId: createChatCompletion
      summary: A conversation in, the assistant's answer out, as OpenAI's route
      parameters:
        - {$ref: "#/components/parameters/deadline"}
        - {$ref: "#/components/parameters/lowestVariant"}
        - {$ref: "#/components/parameters/localOnly"}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{$ref: "#/components/schemas/TextSettings"}]
              required: [messages]
              properties:
                messages:
                  type: array
                  minItems: 1
                  maxItems: 2048
                  items:
                    type: object
                    required: [role]
                    properties:
                      role: {enum: [system, developer, user, assistant, tool]}
                      content: {type: [string, array, "null"], description: A text or a list of text parts}
                      name: {type: string}
                      reasoning_content: {type: [string, "null"], description: What the assistant thought first}
                      tool_calls: {type: array, items: {type: object}}
                      tool_call_id: {type: string}
                tools: {type: array, maxItems: 128, items: {type: object}}
                tool_choice: {type: [string, object], description: "auto, none, required, or one function"}
                parallel_tool_calls: {type: boolean, default: true}
                logprobs: {type: boolean}
                top_logprobs: {type: integer, minimum: 0, maximum: 20}
                chat_template_kwargs: {type: object, description: More variables that the chat template reads}
                reasoning_effort: {enum: [none, minimal, low, medium, high, xhigh, max]}
                continue_final_message: {type: boolean, default: false, description: Go on with the assistant's last message}
      responses:
        "200": &text
          description: The answer, or with stream its parts as server-sent events, then [DONE]
          headers: *origin
          content:
            application/json: {schema: {$ref: "#/components/schemas/TextAnswer"}}
            text/event-stream: {schema: {type: string}}
        default: {$ref: "#/components/responses/OpenAIError"}
  /v1/completions:
    post:
      operationId: createCompletion
      summary: A text in, its continuation out, as OpenAI's route
      parameters:
        - {$ref: "#/components/parameters/deadline"}
        - {$ref: "#/components/parameters/lowestVariant"}
        - {$ref: "#/components/parameters/localOnly"}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{$ref: "#/components/schemas/TextSettings"}]
              required: [prompt]
              properties:
                prompt: {type: [string, array], description: One text or one list of token IDs}
                echo: {type: boolean}
                logprobs: {type: integer, minimum: 0, maximum: 20}
      responses:
        "200": *text
        default: {$ref: "#/components/responses/OpenAIError"}
  /v2:
    get:
      operationId: serverMetadata
      summary: edged's version and protocol extensions
      responses:
        "200":
          description: The server
          content:
            application/json:
              schema:
                type: object
                required: [name, version, extensions]
                properties: {name: {type: string}, version: {type: string}, extensions: {type: array, items: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /v2/health/live:
    get:
      operationId: live
      summary: Whether the daemon answers
      responses:
        "200": {description: It does, content: {application/json: {schema: {type: object, properties: {live: {const: true}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v2/health/ready:
    get:
      operationId: ready
      summary: Whether every model can answer
      responses: &readiness
        "200": {description: Ready, content: {application/json: {schema: {type: object, required: [ready], properties: {name: {type: string}, ready: {const: true}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /v2/models/{name}:
    parameters: &model [{$ref: "#/components/parameters/name"}]
    get: &metadata
      operationId: modelMetadata
      summary: A model's inputs and outputs
      responses:
        "200": {description: The model, content: {application/json: {schema: {$ref: "#/components/schemas/Metadata"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v2/models/{name}/ready:
    parameters: *model
    get: &modelReady
      operationId: modelReady
      summary: Whether a model can answer
      responses: *readiness
  /v2/models/{name}/config:
    parameters: *model
    get: &config
      operationId: modelConfig
      summary: A model's inputs and outputs, in the form of Triton's configuration
      responses:
        "200": {description: The model, content: {application/json: {schema: {type: object, required: [name, platform, max_batch_size, input, output]}}}}
        default: {$ref: "#/components/responses/Error"}
  /v2/models/{name}/infer:
    parameters: *model
    post: &infer
      operationId: infer
      summary: Tensors in, tensors out
      parameters:
        - {$ref: "#/components/parameters/deadline"}
        - {$ref: "#/components/parameters/lowestVariant"}
        - {$ref: "#/components/parameters/localOnly"}
        - name: Inference-Header-Content-Length
          in: header
          schema: {type: integer, minimum: 0}
          description: The size of the JSON that binary tensors follow. With 0, the body is the model's only input.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/InferRequest"}}
          application/octet-stream: {}
      responses:
        "200":
          description: The outputs. With binary ones, Inference-Header-Content-Length gives the size of the JSON before them.
          headers: *origin
          content:
            application/json: {schema: {$ref: "#/components/schemas/InferResponse"}}
            application/octet-stream: {}
        default: {$ref: "#/components/responses/Error"}
  /v2/models/{name}/versions/{version}:
    parameters: &versioned [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/version"}]
    get: {<<: *metadata, operationId: versionMetadata}
  /v2/models/{name}/versions/{version}/ready:
    parameters: *versioned
    get: {<<: *modelReady, operationId: versionReady}
  /v2/models/{name}/versions/{version}/config:
    parameters: *versioned
    get: {<<: *config, operationId: versionConfig}
  /v2/models/{name}/versions/{version}/infer:
    parameters: *versioned
    post: {<<: *infer, operationId: versionInfer}
  /v2/repository/index:
    post:
      operationId: repositoryIndex
      summary: The models that serve, as Triton lists them
      requestBody:
        content:
          application/json: {schema: {type: object, properties: {ready: {type: boolean, description: Lists only the models that are ready}}}}
      responses:
        "200":
          description: The list
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [name, version, state]
                  properties: {name: {type: string}, version: {type: string}, state: {enum: [READY, UNAVAILABLE]}, reason: {type: string}}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Needed on the loopback port only}
  parameters:
    name: {name: name, in: path, required: true, schema: {type: string}, description: "A model, or to call or describe one of its entries, MODEL:ENTRY"}
    version: {name: version, in: path, required: true, schema: {type: string}, description: Must be the version that serves}
    deadline: {name: Edged-Deadline, in: header, schema: {type: string}, example: 50ms, description: How soon the answer is needed}
    localOnly: {name: Edged-Local-Only, in: header, schema: {type: string}, description: "If set, the request never goes to the remote endpoint"}
    lowestVariant: {name: Edged-Lowest-Variant, in: header, schema: {type: string}, description: The lightest variant that may answer}
  responses:
    Error:
      description: The cause and its remedy. reference/socket-api.md lists the status codes.
      headers: &retry
        Retry-After: {schema: {type: integer}, description: "Seconds to wait, with 429 and 503"}
      content: {application/json: {schema: {type: object, required: [error], properties: {error: {type: string}}}}}
    OpenAIError:
      description: The same, in OpenAI's form
      headers: *retry
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [message, type, code]
                properties: {message: {type: string}, type: {type: string}, param: {type: "null"}, code: {type: [string, "null"]}}
  schemas:
    TextSettings:
      type: object
      description: >-
        A field that is not listed is a 400 that names it, unless it is null or cannot change the answer.
        The model's file may recommend other defaults for temperature, top_p, top_k, min_p, repetition_penalty and repeat_last_n.
      required: [model]
      properties:
        model: {type: string}
        stream: {type: boolean}
        stream_options: {type: object, properties: {include_usage: {type: boolean}}}
        max_tokens: {type: integer, minimum: 1, description: By default 16 for a completion and the rest of the context for a chat}
        max_completion_tokens: {type: integer, minimum: 1}
        stop: {type: [string, array], items: {type: string}, maxItems: 16}
        seed: {type: integer}
        temperature: {type: number, minimum: 0, maximum: 2, default: 1}
        top_p: {type: number, minimum: 0, maximum: 1, default: 1}
        top_k: {type: integer, default: 0}
        min_p: {type: number, minimum: 0, maximum: 1, default: 0}
        frequency_penalty: {type: number, minimum: -2, maximum: 2, default: 0}
        presence_penalty: {type: number, minimum: -2, maximum: 2, default: 0}
        repetition_penalty: {type: number, minimum: 0.01, maximum: 10, default: 1}
        repeat_last_n: {type: integer, minimum: -1, default: -1, description: How many of the latest tokens repetition_penalty counts}
        logit_bias: {type: object, additionalProperties: {type: number, minimum: -100, maximum: 100}}
        response_format: {type: object, properties: {type: {enum: [text, json_object, json_schema]}, json_schema: {type: object}}}
        json_schema: {type: object, description: The answer's schema in place of response_format}
        guided_json: {type: object, description: The same as json_schema}
        guided_choice: {type: array, minItems: 1, items: {type: string, minLength: 1}, description: The texts that the answer may be}
    TextAnswer:
      type: object
      required: [id, object, created, model, choices, usage]
      properties:
        id: {type: string}
        object: {enum: [chat.completion, text_completion]}
        created: {type: integer}
        model: {type: string}
        system_fingerprint: {type: string, description: VERSION/VARIANT/BACKEND}
        choices:
          type: array
          items:
            type: object
            required: [index, finish_reason]
            properties:
              index: {const: 0}
              message:
                type: object
                properties:
                  role: {const: assistant}
                  content: {type: [string, "null"]}
                  reasoning_content: {type: string, description: What the model thought before it answered}
                  tool_calls: {type: array, items: {type: object}}
              text: {type: string}
              logprobs: {type: [object, "null"]}
              finish_reason: {enum: [stop, length, tool_calls]}
        usage:
          type: object
          properties:
            prompt_tokens: {type: integer}
            completion_tokens: {type: integer}
            total_tokens: {type: integer}
            prompt_tokens_details: {type: object, properties: {cached_tokens: {type: integer}}}
    Texts:
      oneOf: [{type: string}, {type: array, items: {type: string}}]
    Dimensions: {type: integer, minimum: 1, description: Keeps this many of each vector's first numbers}
    Truncate:
      type: boolean
      description: Whether a text that is too long for the model is cut short, or else is a 400. The release sets the default, which is usually false
    Label:
      type: object
      required: [label, index, score]
      properties: {label: {type: string}, index: {type: integer}, score: {type: number}}
    Polygon:
      type: array
      description: Corners as x and y, clockwise, in the image's pixels
      items: {type: array, items: {type: number}, minItems: 2, maxItems: 2}
    Prediction:
      type: object
      required: [model, version, variant, backend]
      properties:
        model: {type: string}
        version: {type: string}
        variant: {type: string}
        backend: {type: string}
        labels: {type: array, items: {$ref: "#/components/schemas/Label"}}
        width: {type: integer}
        height: {type: integer}
        detections:
          type: array
          items:
            $ref: "#/components/schemas/Label"
            required: [box]
            properties:
              box: {type: object, properties: {left: {type: number}, top: {type: number}, right: {type: number}, bottom: {type: number}}}
              polygon: {$ref: "#/components/schemas/Polygon", description: "The corners of a rotated box, which box encloses"}
              mask:
                type: object
                description: "From segment: the image's pixels, in COCO's run-length form"
                required: [size, counts]
                properties:
                  size: {type: array, items: {type: integer}, minItems: 2, maxItems: 2, description: Height and width}
                  counts: {type: string}
              keypoints:
                type: array
                description: From pose
                items:
                  type: object
                  required: [name, x, "y", score]
                  properties: {name: {type: string}, x: {type: number}, "y": {type: number}, score: {type: number}}
        text: {type: string, description: "From ocr: all the lines"}
        lines:
          type: array
          description: "From ocr, in reading order"
          items:
            type: object
            required: [text, score, polygon]
            properties: {text: {type: string}, score: {type: number}, polygon: {$ref: "#/components/schemas/Polygon"}}
        space: {type: string, description: The same as the header Edged-Space}
        embeddings: {type: array, items: {type: array, items: {type: number}}}
        tokens: {type: integer}
        truncated:
          description: "Absent unless something was cut"
          oneOf:
            - {type: boolean, description: "From detect, segment and pose: more was found than top_k allows"}
            - {type: array, items: {type: integer}, description: "From embed: the texts that were cut short, by index"}
    OpenAIModel:
      type: object
      required: [id, object, created, owned_by]
      properties:
        id: {type: string}
        object: {const: model}
        created: {type: integer, description: When the daemon started}
        owned_by: {type: string}
        version: {type: string}
        task: {type: string}
        variant: {type: string}
        variants: {type: array, items: {type: string}}
        backend: {type: string}
        ready: {type: boolean}
    Tensor:
      type: object
      required: [datatype, shape]
      properties:
        name: {type: string}
        datatype: {enum: [BOOL, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FP16, FP32, FP64, BYTES], description: BYTES is only for classes}
        shape: {type: array, maxItems: 16, items: {type: integer, minimum: -1}}
        data: {type: array, items: {}, description: "Row-major, flat or nested"}
        parameters: {type: object, properties: {binary_data_size: {type: integer}}}
    Tensors: {type: array, maxItems: 256, items: {$ref: "#/components/schemas/Tensor"}}
    Metadata:
      type: object
      required: [name, versions, platform, inputs, outputs]
      properties:
        name: {type: string}
        versions: {type: array, items: {type: string}}
        platform: {type: string}
        stateful: {type: boolean, description: The model takes requests in sequences. The ports that carry its state are not listed.}
        entries: {type: array, items: {type: string}, description: Only of a model that has several. Its bare name then has no inputs or outputs.}
        inputs: {$ref: "#/components/schemas/Tensors"}
        outputs: {$ref: "#/components/schemas/Tensors"}
    InferRequest:
      type: object
      description: A field or parameter that edged lacks is a 400 that names it, unless it is null or cannot change an output.
      required: [inputs]
      properties:
        id: {type: string}
        parameters:
          type: object
          properties:
            binary_data_output: {type: boolean}
            sequence_id:
              description: Names the sequence whose state the model goes on from. One that the device does not hold is a 410.
              oneOf: [{type: integer, minimum: 0}, {type: string, maxLength: 128}]
            sequence_start: {type: boolean}
            sequence_end: {type: boolean}
        inputs: {$ref: "#/components/schemas/Tensors"}
        outputs:
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: {type: string}
              parameters: {type: object, properties: {binary_data: {type: boolean}, classification: {type: integer, minimum: 0}}}
    InferResponse:
      type: object
      required: [model_name, model_version, outputs]
      properties:
        id: {type: string}
        model_name: {type: string}
        model_version: {type: string}
        outputs: {$ref: "#/components/schemas/Tensors"}
    Event:
      type: object
      required: [id, time, kind, message]
      properties:
        id: {type: integer}
        time: {type: string, format: date-time}
        kind: {type: string}
        model: {type: string}
        version: {type: string}
        variant: {type: string}
        state: {type: string}
        message: {type: string}
    Status:
      type: object
      description: reference/socket-api.md describes every field.
      required: [version, ready, reason, models, enrolled, health, problems]
      properties:
        version: {type: string}
        ready: {type: boolean}
        temperature_c: {type: [number, "null"]}
        limit_c: {type: [number, "null"]}
        sensor: {type: string}
        reason: {type: string}
        memory_used_bytes: {type: integer}
        memory_total_bytes: {type: integer}
        models:
          type: array
          items:
            type: object
            required: [name, version, variant, backend, ready]
            properties:
              name: {type: string}
              version: {type: string}
              task: {type: string}
              variant: {type: string}
              variants: {type: array, items: {type: string}}
              entries: {type: array, items: {type: string}, description: Only of a model that has several}
              backend: {type: string}
              ready: {type: boolean}
              problem: {type: string}
              requests: {type: integer}
              errors: {type: integer}
              latency_p50_ms: {type: number}
              latency_p90_ms: {type: number}
              latency_p99_ms: {type: number}
              first_token_p50_ms: {type: number}
              first_token_p99_ms: {type: number}
              tokens_per_second: {type: number}
              generated_tokens: {type: integer}
              reason: {type: string}
              pinned: {type: string}
              ladder: {type: array, items: {type: object}, description: See reference/socket-api.md}
        board: {type: object, description: See reference/socket-api.md}
        governor: {type: object, description: See reference/socket-api.md}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        models_dir: {type: string}
        enrolled: {type: boolean}
        fleet: {type: [object, "null"], properties: {name: {type: string}, broker: {type: string}, connected: {type: boolean}}}
        health:
          type: array
          description: All that is wrong with the device, the gravest first.
          items:
            type: object
            required: [code, severity, since, title, text, remedy]
            properties:
              code: {type: string}
              subject: {type: string}
              severity: {type: string, enum: [error, warning, note]}
              since: {type: string, format: date-time}
              title: {type: string}
              text: {type: string}
              remedy: {type: string}
        problems: {type: array, items: {type: string}}
