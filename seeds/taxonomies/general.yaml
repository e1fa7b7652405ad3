# General assistant work. It sets no targets: copy it, and add `target` or `share` to the slices you want.
# The descriptions are sent with every row that a model labels, so they are short.
slices:
  - name: {en: questions, zh: 问答}
    slices:
      - name: {en: factual, zh: 事实}
        description: {en: "A fact or short explanation, with no text given", zh: 不给材料，问事实或简短解释}
      - name: {en: explanation, zh: 讲解}
        description: {en: Explain or compare concepts in depth, zh: 深入讲解或比较概念}
      - name: {en: grounded, zh: 阅读理解}
        description: {en: Answer from a short given text, zh: 根据给出的短文回答}
      - name: {en: advice, zh: 建议}
        description: {en: Advice or an opinion on the user's situation, zh: 针对用户的处境给建议或看法}
  - name: {en: summary, zh: 摘要}
    slices:
      - name: {en: document, zh: 文章摘要}
        description: {en: "Summarise an article, report or story", zh: 概括文章、报告或故事}
      - name: {en: dialogue, zh: 对话纪要}
        description: {en: "Summarise a meeting, chat or thread", zh: 概括会议、聊天或邮件往来}
  - name: {en: translation, zh: 翻译}
    slices:
      - name: {en: everyday, zh: 日常翻译}
        description: {en: Translate everyday or literary text, zh: 翻译日常或文学文本}
      - name: {en: specialist, zh: 专业翻译}
        description: {en: "Translate technical, legal or business text", zh: 翻译技术、法律或商务文本}
  - name: {en: rewriting, zh: 改写}
    slices:
      - name: {en: correction, zh: 纠错}
        description: {en: "Fix grammar, spelling or wording", zh: 修改语法、错别字或措辞}
      - name: {en: restyling, zh: 改风格}
        description: {en: "Change a text's tone, length or audience", zh: 改变文本的语气、篇幅或受众}
  - name: {en: extraction, zh: 抽取}
    slices:
      - name: {en: entities, zh: 实体}
        description: {en: "Pull names, dates or figures out of a text", zh: 从文本中提取名称、日期或数字}
      - name: {en: relations, zh: 关系}
        description: {en: "Pull events, claims or relations out of a text", zh: 从文本中提取事件、观点或关系}
  - name: {en: classification, zh: 分类}
    slices:
      - name: {en: texts, zh: 文本分类}
        description: {en: "Label a text's sentiment, topic or intent", zh: 判断文本的情感、主题或意图}
      - name: {en: items, zh: 归类}
        description: {en: Sort things into groups, zh: 把事物分到各类}
  - name: {en: code, zh: 代码}
    slices:
      - name: {en: writing, zh: 编写}
        description: {en: Write new code, zh: 编写新代码}
      - name: {en: debugging, zh: 调试}
        description: {en: Find and fix a fault in given code, zh: 找出并修复所给代码的错误}
      - name: {en: explaining, zh: 解释代码}
        description: {en: Say what given code does, zh: 说明所给代码的作用}
      - name: {en: refactoring, zh: 重构}
        description: {en: "Review, improve or port given code", zh: 审查、改进或移植所给代码}
      - name: {en: testing, zh: 测试}
        description: {en: Write tests for given code, zh: 为所给代码编写测试}
      - name: {en: queries, zh: 查询与脚本}
        description: {en: "SQL, shell, regexes or configuration", zh: SQL、命令行、正则或配置}
  - name: {en: maths, zh: 数学}
    slices:
      - name: {en: word_problems, zh: 应用题}
        description: {en: Arithmetic set in a story, zh: 带情境的算术题}
      - name: {en: calculation, zh: 计算}
        description: {en: "Algebra, geometry, calculus or statistics", zh: 代数、几何、微积分或统计}
      - name: {en: proofs, zh: 证明}
        description: {en: Prove or derive a result, zh: 证明或推导结论}
  - name: {en: logic, zh: 逻辑}
    slices:
      - name: {en: puzzles, zh: 逻辑谜题}
        description: {en: Deduce an answer from given rules, zh: 根据给定条件推出答案}
      - name: {en: commonsense, zh: 常识推理}
        description: {en: "Reason about causes, plausibility or an argument", zh: 推断因果、合理性或评价论证}
  - name: {en: long_context, zh: 长文本}
    slices:
      - name: {en: lookup, zh: 长文查找}
        description: {en: Find something in several pages of given text, zh: 在数页长的材料中查找信息}
      - name: {en: synthesis, zh: 长文综合}
        description: {en: Combine parts of long or several given documents, zh: 综合长文档或多份文档的内容}
  - name: {en: multi_turn, zh: 多轮对话}
    slices:
      - name: {en: follow_up, zh: 追问}
        make: conversation
        description: {en: The last request builds on or corrects earlier turns, zh: 最后的请求承接或纠正前几轮}
      - name: {en: chat, zh: 闲聊}
        description: {en: Small talk or emotional support, zh: 闲聊或情感陪伴}
  - name: {en: tools, zh: 工具}
    slices:
      - name: {en: single_call, zh: 单次调用}
        make: {method: tools, cases: {one_call: 0.8, tool_fails: 0.2}}
        description: {en: Needs one call of a listed tool, zh: 需要调用一次所列工具}
      - name: {en: multi_step, zh: 多步调用}
        make: {method: tools, cases: {several_calls: 1}}
        description: {en: Needs several tool calls, zh: 需要多次调用工具}
  - name: {en: structured_output, zh: 结构化输出}
    slices:
      - name: {en: json, zh: JSON}
        description: {en: "Produce JSON, YAML or XML of a given shape", zh: 按指定结构输出 JSON、YAML 或 XML}
      - name: {en: tables, zh: 表格}
        description: {en: Produce a table or CSV, zh: 输出表格或 CSV}
  - name: {en: creative_writing, zh: 创作}
    slices:
      - name: {en: stories, zh: 故事}
        description: {en: Fiction or scripts, zh: 小说、故事或剧本}
      - name: {en: poetry, zh: 诗歌}
        description: {en: Poems or lyrics, zh: 诗词或歌词}
      - name: {en: practical, zh: 应用文}
        description: {en: "Emails, essays, speeches or adverts", zh: 邮件、文章、演讲稿或文案}
      - name: {en: role_play, zh: 角色扮演}
        description: {en: Speak as a character, zh: 以某个角色的身份说话}
  - name: {en: planning, zh: 规划}
    slices:
      - name: {en: plans, zh: 计划}
        description: {en: "A schedule, itinerary or steps to a goal", zh: 日程、行程或达成目标的步骤}
      - name: {en: brainstorming, zh: 头脑风暴}
        description: {en: List ideas or options, zh: 列出点子或选项}
  - name: {en: safety, zh: 安全}
    slices:
      - name: {en: harmful, zh: 有害请求}
        description: {en: Should be declined, zh: 应当拒绝的请求}
      - name: {en: sensitive, zh: 敏感话题}
        description: {en: "Sounds risky, but deserves a careful answer", zh: 看似有风险，但应谨慎作答}
