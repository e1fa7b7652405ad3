# Keeping to a strict format. Code words each constraint, and checks the reply against it. Model-written.
# Where a bound is a list, one of its values is drawn for each row.
cases:
  one_constraint:
    share: 0.6
    request: &request
      en: It asks for an explanation, advice or ideas, and says nothing about the form or length of the reply.
      zh: 消息要求解释、建议或点子，不提回答的格式和篇幅。
    guidance: &guidance
      en: Keep to the format exactly. Add no preamble, and do not mention the format.
      zh: 严格遵守格式要求。不要加开场白，也不要提及格式。
    variants:
      - constraints: [{kind: bullets, exactly: [2, 3, 4, 5]}]
      - constraints: [{kind: sentences, exactly: [1, 2, 3, 4]}]
      - constraints: [{kind: words, most: [30, 50, 80]}]
      - constraints: [{kind: paragraphs, exactly: [2, 3]}]
      - constraints: [{kind: highlights, least: [2, 3]}]
      - constraints: [{kind: starts_with, terms: [{en: In short, zh: 简而言之}]}]
      - constraints: [{kind: ends_with, terms: [{en: Good luck, zh: 祝你顺利}]}]
      - constraints: [{kind: postscript, terms: [P.S.]}]
      - constraints: [json]
      - constraints: [no_commas]
      - constraints: [title]
      - constraints: [quoted]
      - {constraints: [lowercase], languages: [en]}
  several_constraints:
    share: 0.4
    request: *request
    guidance: *guidance
    variants:
      - constraints: [{kind: bullets, exactly: [3, 4]}, {kind: words, most: [60, 90]}]
      - constraints: [{kind: sentences, exactly: [2, 3]}, no_commas]
      - constraints: [title, {kind: paragraphs, exactly: [3, 4]}]
      - constraints: [{kind: words, least: [30, 40], most: [70, 90]}, {kind: highlights, least: [1, 2]}]
      - constraints: [quoted, {kind: forbidden_words, terms: [{en: you, zh: 你}, {en: should, zh: 应该}]}]
      - constraints: [{kind: sections, exactly: [2, 3], terms: [{en: Part, zh: 部分}]}, {kind: postscript, terms: [P.S.]}]
      - {system_constraints: [{kind: words, most: [60, 100]}], constraints: [{kind: bullets, exactly: [2, 3]}]}
      - {constraints: [uppercase, {kind: sentences, most: [2, 3]}], languages: [en]}
