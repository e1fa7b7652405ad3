# Questions that need two distant parts of a document: those of --from, or else the shipped ones. Model-written.
cases:
  two_parts:
    document_tokens: 8000  # A longer document is cut into stretches of this size.
    request:
      en: Its answer needs a specific fact from the first excerpt and another from the second. It names its subjects, and does not mention the excerpts.
      zh: 回答它既需要第一个片段里的某个具体信息，也需要第二个片段里的另一个。问题要点明所问的对象，不要提到“片段”。
    variants:
      - {en: It asks how the two things differ., zh: 它问两者有何不同。}
      - {en: It asks how the one bears on the other., zh: 它问其中一个对另一个有何影响。}
      - {en: It gives a situation in which both apply and asks what to do., zh: 它给出两者都适用的情形，问该怎么办。}
      - {en: It asks for both facts., zh: 它同时询问这两项信息。}
    guidance:
      en: Answer in a few sentences, from the document alone. Give the specific facts from each part that bears on the question.
      zh: 只依据文档，用几句话作答。文档中与问题有关的各处，都要给出其中的具体信息。
