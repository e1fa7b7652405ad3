# Model-written tools, used when --tools is not given. A YAML file of your own can have this shape.
tools:
  - name: get_weather
    description: The forecast for a city.
    parameters:
      type: object
      properties:
        city: {type: string}
        days: {type: integer, minimum: 1, maximum: 7, description: "Days ahead, from 1 to 7"}
      required: [city]
  - name: convert_currency
    description: Converts an amount at today's rate.
    parameters:
      type: object
      properties:
        amount: {type: number}
        from_currency: {type: string, description: "A code such as USD"}
        to_currency: {type: string}
      required: [amount, from_currency, to_currency]
  - name: find_places
    description: Finds shops, restaurants or services in an area.
    parameters:
      type: object
      properties:
        query: {type: string}
        area: {type: string}
        open_now: {type: boolean}
      required: [query, area]
  - name: get_directions
    description: The route and travel time between two places.
    parameters:
      type: object
      properties:
        origin: {type: string}
        destination: {type: string}
        mode: {type: string, enum: [driving, walking, cycling, transit]}
      required: [origin, destination, mode]
  - name: find_contact
    description: Looks up a person's email address in the user's contacts.
    parameters:
      type: object
      properties:
        name: {type: string}
      required: [name]
  - name: send_email
    description: Sends an email.
    parameters:
      type: object
      properties:
        to: {type: string, description: "An email address"}
        subject: {type: string}
        body: {type: string}
      required: [to, subject, body]
  - name: set_reminder
    description: Sets a reminder.
    parameters:
      type: object
      properties:
        text: {type: string}
        when: {type: string, description: "As the user put it"}
      required: [text, when]
  - name: search_products
    description: Searches a shop, and returns product ids and prices.
    parameters:
      type: object
      properties:
        query: {type: string}
        max_price: {type: number}
      required: [query]
  - name: add_to_cart
    description: Puts a product in the user's cart.
    parameters:
      type: object
      properties:
        product_id: {type: string}
        quantity: {type: integer, minimum: 1}
      required: [product_id, quantity]
  - name: track_parcel
    description: Where a parcel is, and when it will arrive.
    parameters:
      type: object
      properties:
        tracking_number: {type: string}
      required: [tracking_number]
  - name: search_news
    description: Recent news on a topic.
    parameters:
      type: object
      properties:
        topic: {type: string}
      required: [topic]
  - name: search_library
    description: Whether the library has a book, and on which shelf.
    parameters:
      type: object
      properties:
        title: {type: string}
        author: {type: string}
      required: [title]
