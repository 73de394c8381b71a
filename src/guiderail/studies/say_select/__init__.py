"""Say-Select, after Hu and Sadigh (2023): does the listener adopt the convention asked for?"""
