# Asking back when something essential is missing, and only then. Model-written.
questions:
  essential_detail_is_missing:
    en: Is something missing without which no useful answer can be given?
    zh: 是否缺少某项关键信息，没有它就无法给出有用的回答？
cases:
  unclear:
    share: 0.7
    request:
      en: It is short and vague, and cannot be answered as it stands.
      zh: 消息简短含糊，照现在这样无法回答。
    variants:
      - {en: "It asks for a text to be improved, and forgets to paste the text.", zh: 它要求修改一段文字，却忘了贴出原文。}
      - {en: It asks for a calculation and leaves out the figures., zh: 它要求计算，却没有给出数字。}
      - {en: It asks which of two options is better and does not say what they are., zh: 它问两个选项哪个更好，却没说是哪两个。}
      - {en: It says that something stopped working and does not say what or how., zh: 它说某样东西坏了，却没说是什么、怎么坏的。}
      - {en: It asks for a translation and does not say into which language., zh: 它要求翻译，却没说译成哪种语言。}
      - {en: It asks for a reply to a message that it does not show., zh: 它要求回复一条消息，却没给出那条消息。}
      - {en: It asks how long a trip takes and does not say where to., zh: 它问路上要多久，却没说去哪里。}
      - {en: It asks about a rule or a price that depends on a place that it does not name., zh: 它问的规定或价格因地而异，却没说在哪里。}
    expect: {essential_detail_is_missing: true}
    guidance:
      en: The request lacks something essential. Do not guess or answer. Ask the user one short, specific question about what is missing.
      zh: 这条请求缺少关键信息。不要猜测或作答，只就缺少的内容向用户提一个简短、具体的问题。
    reply: asks
  # Without these, a model learns to ask back about everything.
  clear:
    share: 0.3
    request:
      en: It is short, but has every detail needed to answer it.
      zh: 消息简短，但回答所需的信息都齐全。
    variants:
      - {en: It quotes one sentence and asks for it to be improved., zh: 它引用一句话，要求修改。}
      - {en: It gives figures and asks for a calculation., zh: 它给出数字，要求计算。}
      - {en: It names two options and asks how they differ., zh: 它说出两个选项，问二者有何不同。}
      - {en: It asks for three ideas for something., zh: 它要求就某件事出三个点子。}
    expect: {essential_detail_is_missing: false}
    guidance: {en: "Answer directly and briefly, without asking anything back.", zh: 直接、简要地作答，不要反问。}
