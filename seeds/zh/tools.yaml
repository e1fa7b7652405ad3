# 模型编写的示例工具，未指定 --tools 时使用。你自己的 YAML 文件也可以采用这种结构。
tools:
  - name: get_weather
    description: 查询某个城市的天气预报。
    parameters:
      type: object
      properties:
        city: {type: string}
        days: {type: integer, minimum: 1, maximum: 7, description: "未来几天，1 到 7"}
      required: [city]
  - name: convert_currency
    description: 按今日汇率换算金额。
    parameters:
      type: object
      properties:
        amount: {type: number}
        from_currency: {type: string, description: "货币代码，如 CNY"}
        to_currency: {type: string}
      required: [amount, from_currency, to_currency]
  - name: find_places
    description: 查找某个区域的商店、餐馆或服务网点。
    parameters:
      type: object
      properties:
        query: {type: string}
        area: {type: string}
        open_now: {type: boolean}
      required: [query, area]
  - name: get_directions
    description: 查询两地之间的路线和用时。
    parameters:
      type: object
      properties:
        origin: {type: string}
        destination: {type: string}
        mode: {type: string, enum: [driving, walking, cycling, transit]}
      required: [origin, destination, mode]
  - name: find_contact
    description: 在用户的通讯录里查找某人的邮箱。
    parameters:
      type: object
      properties:
        name: {type: string}
      required: [name]
  - name: send_email
    description: 发送一封邮件。
    parameters:
      type: object
      properties:
        to: {type: string, description: "邮箱地址"}
        subject: {type: string}
        body: {type: string}
      required: [to, subject, body]
  - name: set_reminder
    description: 设置一条提醒。
    parameters:
      type: object
      properties:
        text: {type: string}
        when: {type: string, description: "照用户的说法填写"}
      required: [text, when]
  - name: search_products
    description: 搜索商品，返回商品编号和价格。
    parameters:
      type: object
      properties:
        query: {type: string}
        max_price: {type: number}
      required: [query]
  - name: add_to_cart
    description: 把商品加入购物车。
    parameters:
      type: object
      properties:
        product_id: {type: string}
        quantity: {type: integer, minimum: 1}
      required: [product_id, quantity]
  - name: track_parcel
    description: 查询包裹的位置和预计送达时间。
    parameters:
      type: object
      properties:
        tracking_number: {type: string}
      required: [tracking_number]
  - name: search_news
    description: 搜索某个话题的最新新闻。
    parameters:
      type: object
      properties:
        topic: {type: string}
      required: [topic]
  - name: search_library
    description: 查询图书馆是否有某本书及其架位。
    parameters:
      type: object
      properties:
        title: {type: string}
        author: {type: string}
      required: [title]
