# What the OpenAPI file says beyond the protos and their routes.
openapiOptions:
  file:
    - file: onecab/v1/types.proto
      option:
        info:
          title: onecab
          version: v1
          description: >-
            Ride booking across regions. An error's body is a google.rpc.Status whose details
            hold an ErrorInfo with the reason. A stream is one JSON object a line.
        securityDefinitions:
          security:
            bearer:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: The word Bearer, a space and a token.
        security:
          - securityRequirement:
              bearer: {}
  method:
    - method: onecab.v1.BookingService.BookRide
      option:
        parameters:
          headers:
            - name: Idempotency-Key
              type: STRING
              description: In place of idempotencyKey; bare or in quotes.
